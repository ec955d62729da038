# The targets that CONTRIBUTING.md describes. None of them installs schedpg into the system.

export PG_CONFIG
TOOLS := $(ROOT)/tools
SUITES := pgtap isolation tap docs

.PHONY: test $(SUITES:%=test-%) accept-docs accept-isolation

test:
	@$(TOOLS)/install-packages test
	@$(TOOLS)/cluster $(TOOLS)/run-tests --only='$(T)' $(SUITES)

$(SUITES:%=test-%): test-%:
	@$(TOOLS)/install-packages test
	@$(TOOLS)/cluster $(TOOLS)/run-tests --only='$(T)' $*

accept-docs accept-isolation: accept-%:
	@$(TOOLS)/cluster $(TOOLS)/run-tests --accept --only='$(T)' $*
