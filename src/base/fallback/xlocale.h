/*
 * xlocale.h
 *	  Found only where the C library has no header of this name.
 */
#include <locale.h>
