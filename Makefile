ZOOKEEPER_JAR := /usr/share/java/zookeeper.jar
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
install = { $(AS_ROOT) apt-get update && $(AS_ROOT) env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $(1); }
# Most integration tests wait for a session to expire, so more run at once than there are cores.
GO_TEST := go test -parallel 4 -timeout 12m

BUILD := CGO_ENABLED=0 go build -buildvcs=auto -trimpath -tags urfave_cli_no_docs
PROJECT := urmia
COMPOSE = $(if $(shell docker compose version 2>/dev/null),docker compose,docker-compose) -p $(PROJECT) -f docker/compose.yaml

.PHONY: build dist cluster cluster-down test test-docker chaos lint bench scale zookeeper

build:
	$(BUILD) -o bin/urmia ./cmd/urmia

PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
DIST := dist
dist:
	set -e; for platform in $(PLATFORMS); do \
		dir=$(DIST)/urmia-$$platform; \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} $(BUILD) -o $$dir/urmia ./cmd/urmia; \
		cp -r README.md CHANGELOG.md docs docker/urmia.service $$dir; \
		tar -C $(DIST) -czf $$dir.tar.gz urmia-$$platform; rm -r $$dir; \
	done
	cd $(DIST) && shasum -a 256 urmia-*.tar.gz > SHA256SUMS

cluster:
	GOOS=linux $(BUILD) -o bin/image/urmia ./cmd/urmia
	docker build -q -t urmia -f docker/urmia.Dockerfile bin/image
	docker build -q -t urmia-zookeeper -f docker/zookeeper.Dockerfile docker
	$(COMPOSE) up -d
	umask 077; $(COMPOSE) run --rm -T --entrypoint cat key /etc/urmia/cluster.key > bin/$(PROJECT).key
	@for node in n1 n2 n3; do \
		for try in $$(seq 60) last; do $(COMPOSE) exec -T $$node urmia nodes >/dev/null 2>&1 && break; sleep 1; done; \
		[ $$try != last ] || { $(COMPOSE) logs --tail 5 $$node; exit 1; }; \
	done
	@echo export URMIA_ADDR=127.0.0.1:7421,127.0.0.1:7422,127.0.0.1:7423 URMIA_KEY_FILE=$(CURDIR)/bin/$(PROJECT).key

# This also deletes the cluster's objects.
cluster-down:
	$(COMPOSE) down --volumes --timeout 2
	rm -f bin/$(PROJECT).key

# ZooKeeper runs in a container where a Docker engine answers, and otherwise from Debian's package.
test:
	@docker info >/dev/null 2>&1 || $(MAKE) --no-print-directory zookeeper
	@/usr/bin/python3 -c "import numpy" 2>/dev/null || $(call install,python3-numpy)
	@(for tool in bzip2 xz zstd lz4 /usr/bin/time; do command -v $$tool >/dev/null || exit 1; done) || \
		$(call install,bzip2 xz-utils zstd lz4 time)
	$(GO_TEST) -race ./...
	@# The ZooKeeper client races with itself while it reconnects, and the race detector distorts memory use.
	$(GO_TEST) -run '^TestFault|^TestLongLine' ./internal/coord ./integration

test-docker:
	docker info >/dev/null
	URMIA_TEST_ZOOKEEPER=docker $(MAKE) --no-print-directory test GO_TEST='$(GO_TEST) -count 1'

# To repeat a run: make chaos SEED=7
chaos: zookeeper
	go test -count 1 -timeout 2h -v -run '^TestChaos$$' ./integration -args -rounds $(or $(ROUNDS),200) -seed $(or $(SEED),$$$$)

lint:
	golangci-lint run ./...
	go vet ./...
	GOOS=darwin go build -o /dev/null ./cmd/urmia
	ruff check .
	ruff format --check .
	mypy --strict --no-site-packages --ignore-missing-imports bench
	mypy --strict ps/python examples integration/testdata

# For some of the rows: make bench ONLY='grep|sort'
bench: zookeeper
	go run ./bench -only '$(value ONLY)' -python '$(or $(PYTHON),python3)'

scale: zookeeper
	go run ./bench -scale -only '$(value ONLY)'

zookeeper:
	@test -f $(ZOOKEEPER_JAR) || $(call install,zookeeper default-jre-headless)
