// The peer of an executable plugin: host and plugin on HashiCorp's go-plugin, in one program.
//
//	go-plugin call|start netrpc|grpc COUNT
//
// prints the nanoseconds that COUNT calls took, or COUNT starts with a first call.
package main

import (
	"context"
	"fmt"
	"log"
	"net/rpc"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// Record has the fields of the Rust one.
type Record struct {
	ID   uint64
	Name string
	Tags []string
}

// Mirror is the net/rpc service.
type Mirror struct{}

// Echo gives back what it gets.
func (Mirror) Echo(in Record, out *Record) error {
	*out = in
	return nil
}

// echo is what either transport gives the host.
type echo func() error

type overRPC struct{}

func (overRPC) Server(*plugin.MuxBroker) (any, error) { return Mirror{}, nil }

func (overRPC) Client(_ *plugin.MuxBroker, client *rpc.Client) (any, error) {
	record := Record{7, "example.io/object", []string{"red", "green"}}
	return echo(func() error { return client.Call("Plugin.Echo", record, new(Record)) }), nil
}

// overGRPC sends one string, which needs no generated code and is less work than a record.
type overGRPC struct{ plugin.NetRPCUnsupportedPlugin }

func (overGRPC) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	handle := func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		in := new(wrapperspb.StringValue)
		return in, decode(in)
	}
	methods := []grpc.MethodDesc{{MethodName: "Echo", Handler: handle}}
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "Mirror", Methods: methods}, nil)
	return nil
}

func (overGRPC) GRPCClient(ctx context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	in := wrapperspb.String("example.io/object")
	return echo(func() error { return conn.Invoke(ctx, "/Mirror/Echo", in, new(wrapperspb.StringValue)) }), nil
}

var handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "MIRROR", MagicCookieValue: "1"}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// start returns once the plugin has answered a first call.
func start(transport string, plugins plugin.PluginSet) (*plugin.Client, echo) {
	client := plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  handshake,
		Plugins:          plugins,
		Cmd:              exec.Command(os.Args[0], "serve", transport),
		AllowedProtocols: []plugin.Protocol{plugin.Protocol(transport)},
		Logger:           hclog.NewNullLogger(),
	})
	connection, err := client.Client()
	check(err)
	call, err := connection.Dispense("mirror")
	check(err)
	check(call.(echo)())
	return client, call.(echo)
}

func main() {
	what, transport := os.Args[1], os.Args[2]
	config := &plugin.ServeConfig{
		HandshakeConfig: handshake,
		Plugins:         plugin.PluginSet{"mirror": overRPC{}},
		Logger:          hclog.NewNullLogger(),
	}
	if transport == "grpc" {
		config.Plugins["mirror"], config.GRPCServer = overGRPC{}, plugin.DefaultGRPCServer
	}
	if what == "serve" {
		plugin.Serve(config)
		return
	}
	count, err := strconv.Atoi(os.Args[3])
	check(err)

	// Neither is charged for warming up.
	client, call := start(transport, config.Plugins)
	defer client.Kill()
	for range 100 {
		check(call())
	}
	var total time.Duration
	for range count {
		began := time.Now()
		if what == "call" {
			check(call())
			total += time.Since(began)
		} else {
			another, _ := start(transport, config.Plugins)
			total += time.Since(began)
			another.Kill()
		}
	}
	fmt.Println(total.Nanoseconds())
}
