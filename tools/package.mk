# `make dist` and `make deb`. Both package the last commit, and leave the result in build/.

DIST := $(EXTENSION)-$(EXTVERSION)

.PHONY: dist deb

# PGXN wants the script that META.json names to be in the archive.
dist:
	@mkdir -p build
	git -C $(ROOT) ls-tree --name-only HEAD sql/schema/ | sed 's/^/HEAD:/' | xargs git -C $(ROOT) show \
		> build/$(EXTENSION)--$(EXTVERSION).sql
	git -C $(ROOT) archive --prefix=$(DIST)/sql/ --add-file=$(CURDIR)/build/$(EXTENSION)--$(EXTVERSION).sql \
		--prefix=$(DIST)/ --output=$(CURDIR)/build/$(DIST).zip HEAD

deb:
	@$(TOOLS)/install-packages deb
	rm -rf build/deb && mkdir -p build/deb
	git -C $(ROOT) archive --prefix=$(DIST)/ HEAD | tar -xC build/deb
	cd build/deb/$(DIST) && pg_buildext updatecontrol && \
		env -u PG_CONFIG -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage --build=binary --no-sign
	cp build/deb/*.deb build/
