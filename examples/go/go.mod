module example.io/memory

go 1.24

require plugin-registry/sdk v0.0.0

replace plugin-registry/sdk => ../../plugin-cli/kit/sdk/go
