# The targets that CONTRIBUTING.md describes. None of them installs schedpg into the system.

export PG_CONFIG
TOOLS := $(ROOT)/tools
SUITES := pgtap faults seeded isolation tap docs demo

# With OLD_PG_CONFIG, the tests run inside a cluster of that version too, which pg_upgrade then starts from.
# Little runs there, so its build saves the time of optimising.
OLD_CLUSTER = $(if $(OLD_PG_CONFIG),PG_CONFIG=$(OLD_PG_CONFIG) SCHEDPG_BUILD=build/old COPT='$(COPT) -O0' $(TOOLS)/cluster \
	env PG_CONFIG=$$(command -v $(PG_CONFIG)) SCHEDPG_BUILD=$(SCHEDPG_BUILD) COPT='$(COPT)')

.PHONY: demo replay bench test $(SUITES:%=test-%) test-clients test-packages accept-docs accept-isolation freeze

demo:
	@$(TOOLS)/install-packages build
	@$(TOOLS)/cluster $(TOOLS)/demo/run

replay:
	@$(TOOLS)/install-packages replay
	@PYTHONPATH=$(TOOLS) $(TOOLS)/cluster python3 -B -m replay

bench:
	@$(TOOLS)/install-packages bench
	@SCHEDPG_SETTINGS="$$(cat $(ROOT)/test/bench/server.conf)" PYTHONPATH=$(ROOT)/test:$(TOOLS) \
		$(TOOLS)/cluster python3 -m bench $(B)

test:
	@$(TOOLS)/install-packages test
	@$(OLD_CLUSTER) $(TOOLS)/cluster $(TOOLS)/run-tests --only='$(T)' --skip='$(SKIP)' $(SUITES)

$(SUITES:%=test-%): test-%:
	@$(TOOLS)/install-packages test
	@$(OLD_CLUSTER) $(TOOLS)/cluster $(TOOLS)/run-tests --only='$(T)' $*

test-clients:
	@$(TOOLS)/install-packages test clients
	@cd $(ROOT)/examples/node && npm install --silent --no-audit --no-fund
	@$(TOOLS)/cluster $(TOOLS)/run-tests clients

test-packages:
	@$(TOOLS)/install-packages test deb
	@$(ROOT)/test/packages

accept-docs accept-isolation: accept-%:
	@$(TOOLS)/cluster $(TOOLS)/run-tests --accept --only='$(T)' $*

freeze:
	@$(TOOLS)/install-packages test
	@$(TOOLS)/cluster $(TOOLS)/freeze

include $(TOOLS)/lint.mk
include $(TOOLS)/package.mk
include $(TOOLS)/sanitize.mk
