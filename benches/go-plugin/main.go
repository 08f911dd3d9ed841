// The peer of an executable plugin: host and plugin on HashiCorp's go-plugin, in one program.
//
//	go-plugin WORK netrpc|grpc COUNT
//
// prints the nanoseconds that WORK took, done COUNT times. WORK is one of these:
//
//	call    a call
//	start   a start, with a first call
//	kept    a call that calls back, over a connection of the broker's that stays open
//	fresh   the same over a new connection, for net/rpc
//	stream  a stream of 1,000 items, for gRPC
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
)

// works is what either transport gives the host: each piece of work, by its name.
type works map[string]func() error

var handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "MIRROR", MagicCookieValue: "1"}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// start returns once the plugin has answered a first call.
func start(transport string, plugins plugin.PluginSet) (*plugin.Client, works) {
	client := plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  handshake,
		Plugins:          plugins,
		Cmd:              exec.Command(os.Args[0], "serve", transport),
		AllowedProtocols: []plugin.Protocol{plugin.Protocol(transport)},
		Logger:           hclog.NewNullLogger(),
	})
	connection, err := client.Client()
	check(err)
	mirror, err := connection.Dispense("mirror")
	check(err)
	check(mirror.(works)["call"]())
	return client, mirror.(works)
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
	client, mirror := start(transport, config.Plugins)
	defer client.Kill()
	call := mirror[what]
	if what == "start" {
		call = mirror["call"]
	}
	for began := time.Now(); time.Since(began) < 10*time.Millisecond; {
		check(call())
	}
	var total time.Duration
	for range count {
		began := time.Now()
		if what != "start" {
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
