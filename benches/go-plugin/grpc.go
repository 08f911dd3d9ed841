package main

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// overGRPC sends one string, which needs no generated code and is less work than a record.
type overGRPC struct{ plugin.NetRPCUnsupportedPlugin }

type text = wrapperspb.StringValue

var sample = wrapperspb.String("example.io/object")

func method[In any](name string, handle func(context.Context, *In) (any, error)) grpc.MethodDesc {
	handler := func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		in := new(In)
		if err := decode(in); err != nil {
			return nil, err
		}
		return handle(ctx, in)
	}
	return grpc.MethodDesc{MethodName: name, Handler: handler}
}

var records = grpc.StreamDesc{
	StreamName:    "Records",
	ServerStreams: true,
	Handler: func(_ any, stream grpc.ServerStream) error {
		for range 1000 {
			if err := stream.SendMsg(sample); err != nil {
				return err
			}
		}
		return nil
	},
}

func (overGRPC) GRPCServer(broker *plugin.GRPCBroker, server *grpc.Server) error {
	var kept *grpc.ClientConn
	methods := []grpc.MethodDesc{
		method("Echo", func(_ context.Context, in *text) (any, error) { return in, nil }),
		method("Keep", func(_ context.Context, in *wrapperspb.UInt32Value) (_ any, err error) {
			kept, err = broker.Dial(in.Value)
			return in, err
		}),
		method("AskKept", func(ctx context.Context, in *text) (any, error) {
			out := new(text)
			return out, kept.Invoke(ctx, "/Mirror/Echo", in, out)
		}),
	}
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "Mirror", Methods: methods, Streams: []grpc.StreamDesc{records}}, nil)
	return nil
}

func (p overGRPC) GRPCClient(ctx context.Context, broker *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	keep := sync.OnceFunc(func() {
		connection := wrapperspb.UInt32(broker.NextId())
		go broker.AcceptAndServe(connection.Value, func(options []grpc.ServerOption) *grpc.Server {
			server := grpc.NewServer(options...)
			check(p.GRPCServer(broker, server))
			return server
		})
		check(conn.Invoke(ctx, "/Mirror/Keep", connection, new(wrapperspb.UInt32Value)))
	})
	return works{
		"call": func() error { return conn.Invoke(ctx, "/Mirror/Echo", sample, new(text)) },
		"kept": func() error {
			keep()
			return conn.Invoke(ctx, "/Mirror/AskKept", sample, new(text))
		},
		"stream": func() error {
			stream, err := conn.NewStream(ctx, &records, "/Mirror/Records")
			for err == nil {
				err = stream.RecvMsg(new(text))
			}
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		},
	}, nil
}
