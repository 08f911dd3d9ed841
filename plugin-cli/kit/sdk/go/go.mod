module plugin-registry/sdk

go 1.24
