# The targets that CONTRIBUTING.md describes. None of them installs schedpg into the system.

export PG_CONFIG
TOOLS := $(ROOT)/tools
SUITES := pgtap isolation tap docs

.PHONY: demo bench test $(SUITES:%=test-%) accept-docs accept-isolation

demo:
	@$(TOOLS)/install-packages build
	@$(TOOLS)/cluster $(TOOLS)/demo/run

bench:
	@$(TOOLS)/install-packages test
	@SCHEDPG_SETTINGS="$$(cat $(ROOT)/test/bench/server.conf)" PYTHONPATH=$(ROOT)/test \
		$(TOOLS)/cluster python3 -m bench $(B)

test:
	@$(TOOLS)/install-packages test
	@$(TOOLS)/cluster $(TOOLS)/run-tests --only='$(T)' $(SUITES)

$(SUITES:%=test-%): test-%:
	@$(TOOLS)/install-packages test
	@$(TOOLS)/cluster $(TOOLS)/run-tests --only='$(T)' $*

accept-docs accept-isolation: accept-%:
	@$(TOOLS)/cluster $(TOOLS)/run-tests --accept --only='$(T)' $*

include $(TOOLS)/lint.mk
include $(TOOLS)/sanitize.mk
