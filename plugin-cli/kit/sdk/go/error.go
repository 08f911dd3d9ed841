package sdk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime/debug"
	"strings"
)

// Error is an error with a code or data for the host. Every error from the host is one.
type Error struct {
	Message string `json:"message"`
	// Code is something for the other side to match on.
	Code   string   `json:"code,omitempty"`
	Causes []string `json:"causes,omitempty"`
	// Data is a value of the method's own error type.
	Data any `json:"data,omitempty"`
}

func (e *Error) Error() string { return strings.Join(append([]string{e.Message}, e.Causes...), ": ") }

// Errorf makes an error with a code.
func Errorf(code, format string, args ...any) error {
	return &Error{Message: fmt.Sprintf(format, args...), Code: code}
}

// DataOf gives the data of an error from the host, if that is a T.
func DataOf[T any](err error) (data T, ok bool) {
	var own *Error
	ok = errors.As(err, &own) && own.Data != nil && (&decoder{}).decode(own.Data, reflect.ValueOf(&data).Elem()) == nil
	return data, ok
}

// ErrUnknownMethod makes the host run the default body that its interface has for the method.
var ErrUnknownMethod = Errorf("plugin.unknown-method", "the plugin has no such method")

var errCancelled = Errorf("plugin.cancelled", "the call was cancelled")

func misfit(format string, args ...any) error { return Errorf("plugin.encoding", format, args...) }

// catch turns a panic into an error. It must be deferred.
func catch(err *error) {
	if cause := recover(); cause != nil {
		os.Stderr.Write(debug.Stack())
		*err = Errorf("plugin.panic", "the plugin panicked: %v", cause)
	}
}

// describe gives any error in the form that the host reads.
func describe(err error) *Error {
	if errors.Is(err, context.Canceled) {
		err = errCancelled
	}
	var own *Error
	if !errors.As(err, &own) {
		return &Error{Message: err.Error()}
	}
	described := *own
	if err != error(own) {
		described.Message, described.Causes = err.Error(), nil
	}
	if described.Data, err = (&encoder{}).encode(reflect.ValueOf(&own.Data).Elem()); err != nil {
		return describe(err)
	}
	return &described
}

// parseError reads an error of the host's.
func parseError(bytes []byte) *Error {
	var err Error
	if cause := parse(bytes, &err); cause != nil {
		return &Error{Message: cause.Error(), Code: "plugin.protocol"}
	}
	return &err
}

// parse reads JSON, and keeps its numbers exact.
func parse(bytes []byte, into any) error {
	reader := json.NewDecoder(strings.NewReader(string(bytes)))
	reader.UseNumber()
	return reader.Decode(into)
}
