EXTENSION = schedpg
EXTVERSION = 0.1.0

ROOT := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))

MODULE_big = schedpg
OBJS = $(patsubst $(ROOT)/%.c,%.o,$(sort $(wildcard $(ROOT)/src/*/*.c)))
DATA_built = sql/$(EXTENSION)--$(EXTVERSION).sql

PG_CPPFLAGS = -I$(ROOT)/src
# Contraction would make a score depend on whether the CPU has fused multiply-add.
PG_CFLAGS = -ffp-contract=off -ftree-vectorize -fvisibility=hidden -Wno-declaration-after-statement -MMD -MP
EXTRA_CLEAN = $(OBJS:.o=.d)

# Nothing here gains from being inlined by the JIT, and its bitcode would need clang.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
-include $(OBJS:.o=.d)

$(DATA_built): $(sort $(wildcard $(ROOT)/sql/schema/*.sql))
	cat $^ > $@
