module example.io/todo

go 1.24
