EXTENSION = schedpg
EXTVERSION = 0.2.0

ROOT := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))
SOURCES := $(sort $(wildcard $(ROOT)/src/*/*.c $(ROOT)/src/*/*/*.c)) $(TEST_SOURCES:%=$(ROOT)/%)

MODULE_big = schedpg
OBJS = $(SOURCES:$(ROOT)/%.c=%.o)
DATA = $(patsubst $(ROOT)/%,%,$(wildcard $(ROOT)/sql/$(EXTENSION)--*--*.sql))
DATA_built = sql/$(EXTENSION)--$(EXTVERSION).sql

PG_CPPFLAGS = -I$(ROOT)/src -DSCHEDPG_VERSION='"$(EXTVERSION)"'
# Contraction would make a score depend on whether the CPU has fused multiply-add.
PG_CFLAGS = -ffp-contract=off -ftree-vectorize -fvisibility=hidden -Wno-declaration-after-statement
SHLIB_LINK = -lyaml $(TEST_LINK)
EXTRA_CLEAN = $(OBJS:.o=.d) build

# What `make installcheck` runs against an installed schedpg.
REGRESS = $(filter-out $(EXTENSION)--%,$(basename $(notdir $(sort $(wildcard $(ROOT)/sql/*.sql)))))
REGRESS_OPTS = --inputdir=$(ROOT) --load-extension=$(EXTENSION)
ISOLATION = $(basename $(notdir $(sort $(wildcard $(ROOT)/test/isolation/specs/*.spec))))
ISOLATION_OPTS = --inputdir=$(ROOT)/test/isolation --load-extension=$(EXTENSION)

# Nothing here gains from being inlined by the JIT, and its bitcode would need clang.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))

ifeq ($(PGXS),)
# `make demo` and `make test` install PostgreSQL, so this file must load without it.
all install installcheck:
	$(error No PGXS found through "$(PG_CONFIG)". Set PG_CONFIG, or run "make demo" to install what is missing)
else
include $(PGXS)
-include $(OBJS:.o=.d)

# A build in another directory takes its sources from here, but not the objects of a build that was made here.
VPATH :=
vpath %.c $(ROOT)
vpath %.control $(ROOT)
$(foreach script,$(DATA),$(eval vpath $(script) $(ROOT)))

# A server built with gcc 14 passes this flag on, and an older CC refuses it.
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))
# The headers of a server built on an old glibc, as conda-forge's is, ask for one that locale.h has absorbed.
override CPPFLAGS += -idirafter $(ROOT)/src/base/fallback

$(OBJS): %.o: %.c build/server
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -MMD -MP -c -o $@ $<

# These two record what no timestamp shows: another PG_CONFIG or COPT, and a schema file that is gone.
SCHEMA := $(sort $(wildcard $(ROOT)/sql/schema/*.sql))
build/server: RECORD = $(EXTVERSION) $(VERSION) $(includedir_server) $(COPT)
build/schema: RECORD = $(SCHEMA)
build/server build/schema: FORCE
	@mkdir -p $(@D)
	@echo '$(RECORD)' | cmp -s - $@ || echo '$(RECORD)' > $@

$(DATA_built): $(SCHEMA) build/schema
	@mkdir -p $(@D)
	cat $(SCHEMA) > $@
endif

.PHONY: FORCE
include $(ROOT)/tools/develop.mk
