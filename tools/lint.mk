# `make lint` and `make format`. A C file is checked again only when it or one of its headers has changed.

C_FILES := $(SOURCES) $(wildcard $(ROOT)/src/*/*.h $(ROOT)/src/*/*/*.h $(ROOT)/test/*/*.c)
SHELL_FILES = $(shell grep -rlE '^.!/usr/bin/env bash' $(TOOLS) $(ROOT)/test $(ROOT)/.ci)
PYTHON_FILES = $(shell find $(TOOLS) $(ROOT)/test $(ROOT)/examples -name '*.py' -not -path '*/released/*' -not -path '*/node_modules/*')
LINT_STAMPS := $(SOURCES:$(ROOT)/%.c=build/lint/%.ok)
LINT_CHECKS := lint-format lint-layers lint-links lint-shell lint-python lint-c lint-calls

# With its default budget of paths, the analyzer takes ten times as long on the larger files.
TIDY_FLAGS := -fno-caret-diagnostics -fwrapv -Xclang -analyzer-config -Xclang max-nodes=20000

.PHONY: lint format $(LINT_CHECKS)

lint:
	@$(TOOLS)/install-packages lint
	@$(MAKE) -f $(ROOT)/Makefile --no-print-directory --keep-going --output-sync -j$$(nproc) $(LINT_CHECKS)
	@echo "lint: clean"

format:
	@clang-format -i $(C_FILES)

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-layers:
	@$(TOOLS)/check-layers

lint-links:
	@python3 $(TOOLS)/check_links.py

lint-shell:
	@shellcheck $(SHELL_FILES)

lint-python:
	@flake8 --max-line-length=110 $(PYTHON_FILES)
	@mypy --strict --python-executable=/usr/bin/python3 --no-error-summary --cache-dir=build/mypy $(PYTHON_FILES)

lint-c: $(LINT_STAMPS)

lint-calls: $(LINT_STAMPS)
	@python3 $(TOOLS)/check_calls.py $(filter build/lint/src/%,$(LINT_STAMPS:.ok=.s))

# As system headers, PostgreSQL's own are exempt from warnings.
build/lint/%.ok: %.c $(ROOT)/.clang-tidy $(TOOLS)/lint.mk build/server
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) -isystem $(includedir_server) $(CPPFLAGS) -Werror -Wshadow=compatible-local -MMD -MP -MT $@ -MF $(@:.ok=.d) \
		-S -o $(@:.ok=.s) $<
	@clang-tidy --quiet $< -- $(TIDY_FLAGS) -isystem $(includedir_server) $(CPPFLAGS)
	@touch $@

-include $(LINT_STAMPS:.ok=.d)
