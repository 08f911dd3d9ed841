package main

import (
	"net/rpc"
	"sync"

	"github.com/hashicorp/go-plugin"
)

// Record has the fields of the Rust one.
type Record struct {
	ID   uint64
	Name string
	Tags []string
}

// Question is a record, and the broker's number for the connection to ask it over.
type Question struct {
	Connection uint32
	Record     Record
}

// Mirror is the net/rpc service, of the plugin and of the host.
type Mirror struct {
	broker *plugin.MuxBroker
	kept   *rpc.Client
}

// Echo gives back what it gets.
func (*Mirror) Echo(in Record, out *Record) error {
	*out = in
	return nil
}

// Keep opens a connection to the host, for AskKept.
func (m *Mirror) Keep(connection uint32, _ *bool) error {
	conn, err := m.broker.Dial(connection)
	if err == nil {
		m.kept = rpc.NewClient(conn)
	}
	return err
}

// AskKept has the host echo the record.
func (m *Mirror) AskKept(in Record, out *Record) error {
	return m.kept.Call("Plugin.Echo", in, out)
}

// Ask does the same over a connection of its own.
func (m *Mirror) Ask(in Question, out *Record) error {
	conn, err := m.broker.Dial(in.Connection)
	if err != nil {
		return err
	}
	host := rpc.NewClient(conn)
	defer host.Close()
	return host.Call("Plugin.Echo", in.Record, out)
}

type overRPC struct{}

func (overRPC) Server(broker *plugin.MuxBroker) (any, error) { return &Mirror{broker: broker}, nil }

func (overRPC) Client(broker *plugin.MuxBroker, client *rpc.Client) (any, error) {
	record := Record{7, "example.io/object", []string{"red", "green"}}
	serve := func() uint32 {
		connection := broker.NextId()
		go broker.AcceptAndServe(connection, &Mirror{})
		return connection
	}
	keep := sync.OnceFunc(func() { check(client.Call("Plugin.Keep", serve(), new(bool))) })
	return works{
		"call":  func() error { return client.Call("Plugin.Echo", record, new(Record)) },
		"fresh": func() error { return client.Call("Plugin.Ask", Question{serve(), record}, new(Record)) },
		"kept": func() error {
			keep()
			return client.Call("Plugin.AskKept", record, new(Record))
		},
	}, nil
}
