# `make sanitize` and `make fuzz`. Each builds its own instrumented library under build/.

SANITIZE_FLAGS := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined,float-cast-overflow
SANITIZE_LINK := -Wl,--wrap=AllocSetContextCreateInternal
CLANG_RUNTIME = $(shell clang -print-file-name=libclang_rt.$(1)-$$(uname -m).$(2))
FUZZ_SECONDS ?= 600

.PHONY: sanitize fuzz run-fuzz

sanitize:
	@$(TOOLS)/install-packages test
	@CC=gcc COPT='$(SANITIZE_FLAGS)' TEST_SOURCES=test/sanitize/contexts.c TEST_LINK=$(SANITIZE_LINK) \
		SCHEDPG_BUILD=build/sanitize SCHEDPG_SANITIZER=$$(gcc -print-file-name=libasan.so) \
		$(TOOLS)/cluster $(TOOLS)/run-tests --only='$(T)' $(SUITES)

# In two steps, since clang has to be there before it can be asked for its runtimes.
fuzz:
	@$(TOOLS)/install-packages fuzz
	@$(MAKE) -f $(ROOT)/Makefile --no-print-directory run-fuzz

# -Bsymbolic keeps the preloaded sanitizer's empty coverage hooks from taking the place of libFuzzer's.
run-fuzz:
	@CC=clang COPT='$(SANITIZE_FLAGS) -fsanitize=fuzzer-no-link -fno-sanitize-recover=all -shared-libasan -w' \
		TEST_SOURCES='test/sanitize/contexts.c test/fuzz/targets.c' \
		TEST_LINK='$(SANITIZE_LINK) -Wl,-Bsymbolic $(call CLANG_RUNTIME,fuzzer_no_main,a) -lstdc++' \
		SCHEDPG_BUILD=build/fuzz SCHEDPG_SANITIZER=$(call CLANG_RUNTIME,asan,so) \
		$(TOOLS)/cluster $(ROOT)/test/fuzz/run $(FUZZ_SECONDS) $(T)
