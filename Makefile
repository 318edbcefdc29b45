# Each target sets up all that it needs. Tools go into .tools, and Python packages into .venv.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
UV := $(shell command -v uv || echo $(CURDIR)/.tools/uv/bin/uv)
# A distribution builds its Python with optimisations that pyenv leaves out, and the tests start Python thousands of times.
SYSTEM_PYTHON = $(shell /usr/bin/python3 -c 'import ensurepip, tomllib' 2>/dev/null && echo /usr/bin/python3)
INSTALL_ENGINE := SIGNOFF_HOME=$(CURDIR)/.tools/signoff $(BIN)/signoff engines install

.PHONY: check test coverage tools system scanners engines more-engines runners lint demo setup constraints clean

# What to run after each edit. It needs no engine.
check: lint
	$(BIN)/pytest -q -n 2 tests/unit $(ARGS)

test: setup
	$(MAKE) --jobs 4 lint tools
	$(BIN)/pytest -q -n 3 --dist worksteal $(ARGS)

# Branch coverage, with the processes that the tests start.
coverage: tools
	$(BIN)/coverage erase
	$(BIN)/coverage run -m pytest -q -n 3 --dist worksteal $(ARGS)
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

# The engines, scanners, test runners and servers that the tests and the benchmarks use.
tools: engines $(if $(filter --all,$(ARGS)),more-engines) scanners runners .tools/gitea/bin/gitea .tools/api.github.com.json
tools: .tools/opencode2/installed .tools/axe/node_modules/axe-core

system:
	scripts/system-packages.sh go:golang cargo:cargo make:make git-lfs:git-lfs chromium:chromium pg_ctlcluster:postgresql

scanners: setup
	SIGNOFF_HOME=$(CURDIR)/.tools/signoff $(BIN)/signoff scan --install

engines: setup system
	$(INSTALL_ENGINE)
	$(INSTALL_ENGINE) claude
	$(INSTALL_ENGINE) gemini

# Only the tests of --all use these.
more-engines: setup system .tools/node22/bin/node
	for name in copilot qwen kimi; do PATH="$(CURDIR)/.tools/node22/bin:$$PATH" $(INSTALL_ENGINE) $$name || exit; done

.tools/node22/bin/node:
	scripts/conda-package.sh $(CURDIR)/.tools/node22 nodejs=22

# Signoff installs only version 1 of opencode. npm 12 runs an install script only if package.json allows it.
.tools/opencode2/installed: | system
	mkdir -p $(@D)
	echo '{"allowScripts": {"@opencode/cli": true}}' > $(@D)/package.json
	npm install --silent --no-audit --no-fund --prefix $(@D) @opencode/cli@2.2.5
	touch $@

# These stay out of .venv, whose programs are on the PATH of every test.
runners: setup system
	$(UV) venv --quiet --allow-existing --python $(BIN)/python .tools/python-runners
	$(UV) pip install --quiet --python .tools/python-runners --compile-bytecode \
		django==5.2.20 poetry==2.5.4 pytest==9.2.0 tox==4.71.1 uv==0.14.0
	npm install --silent --no-audit --no-fund --prefix .tools/bun bun@1.5.0
	npm install --silent --no-audit --no-fund --prefix .tools/runners jest@30.5.2 mocha@11.7.5 tape@5.9.0 vitest@3.2.7

# It checks the dashboard's contrast.
.tools/axe/node_modules/axe-core: | system
	npm install --silent --no-audit --no-fund --prefix .tools/axe axe-core@4.14.1

.tools/gitea/bin/gitea:
	scripts/conda-package.sh $(CURDIR)/.tools/gitea gitea=1.25

# GitHub's own description of its API. The rest of that package is 400 MB.
.tools/api.github.com.json: | system
	mkdir -p .tools
	cd .tools && tar xzf "$$(npm pack --silent @octokit/openapi@24.0.0)" --strip-components=2 package/generated/$(@F)
	rm .tools/octokit-openapi-*.tgz

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# bench-overhead runs benchmarks/overhead.py, and so on.
bench-%: tools
	PYTHONPATH=tests $(BIN)/python benchmarks/$*.py $(ARGS)

demo: setup
	scripts/system-packages.sh
	$(BIN)/signoff demo

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python '$(or $(SYSTEM_PYTHON),>=3.11)' .venv
	$(UV) pip install --quiet --python .venv --compile-bytecode --constraint constraints.txt --group dev --editable '.[all]'
	touch $@

$(CURDIR)/.tools/uv/bin/uv:
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet uv

constraints: | $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml --output-file constraints.txt $(ARGS)

clean:
	rm -rf .venv .tools dist
