/*
 * start.c
 *	  Starts AddressSanitizer before any other library's constructor runs.
 *
 * It would otherwise start at the first malloc(), which in Debian's server is made under the lock of
 * bindtextdomain(). Starting takes that lock too, and the server hangs.
 */
extern void __asan_init(void);

__attribute__((constructor)) static void
Start(void)
{
	__asan_init();
}
