BUF ?= ../.venv/bin/buf

.PHONY: build test lint generate

build: ## The static binary, at bin/stockade-agent
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o bin/stockade-agent ./cmd/stockade-agent

test: ## Needs apparmor_parser, which only compiles; the kernel and Docker are fakes
	go test -race ./...

lint:
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go vet ./...
	go tool staticcheck ./...

generate: ## internal/wire, from ../proto
	$(BUF) generate ../proto
