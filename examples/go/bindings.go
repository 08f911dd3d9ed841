// Code generated from the interface ObjectStore 1.0.0. DO NOT EDIT.

package main

import (
	"context"

	"plugin-registry/sdk"
)

// Keeps bytes under keys.
type ObjectStore interface {
	// Stores `body` under `key`, in place of what was there.
	Put(ctx context.Context, key string, body []byte) error
	// The body under `key`. The error for an absent key has the code `not-found`.
	Get(ctx context.Context, key string) ([]byte, error)
	// The keys that start with `prefix`, in the order of their UTF-8 bytes.
	List(ctx context.Context, prefix string) ([]string, error)
}

// ObjectStoreDefaults leaves to the host each method that has a default body, now or later. Embed it.
type ObjectStoreDefaults struct{}

type remoteObjectStore struct{ *sdk.Remote }

func (p remoteObjectStore) Put(ctx context.Context, key string, body []byte) error {
	return sdk.Do(ctx, p.Remote, "put", sdk.Args{"key": &key, "body": &body})
}

func (p remoteObjectStore) Get(ctx context.Context, key string) ([]byte, error) {
	return sdk.Call[[]byte](ctx, p.Remote, "get", sdk.Args{"key": &key})
}

func (p remoteObjectStore) List(ctx context.Context, prefix string) ([]string, error) {
	return sdk.Call[[]string](ctx, p.Remote, "list", sdk.Args{"prefix": &prefix})
}

var _ = sdk.Declare("ObjectStore", "1.0.0", func(remote *sdk.Remote) ObjectStore { return remoteObjectStore{remote} }, []sdk.Method{
	{Name: "put", Func: ObjectStore.Put, Args: []string{"key", "body"}},
	{Name: "get", Func: ObjectStore.Get, Args: []string{"key"}},
	{Name: "list", Func: ObjectStore.List, Args: []string{"prefix"}},
})
