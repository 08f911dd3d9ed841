module example.io/memory

go 1.22
