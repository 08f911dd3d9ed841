package sdk

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
)

// rawJSON is a value that is encoded already.
type rawJSON []byte

// mustMarshal is for values that came from JSON or from an encoder.
func mustMarshal(value any) []byte {
	bytes, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return bytes
}

// An encoder gives values the shapes that serde has for them, and collects their handles and streams.
type encoder struct{ refs []any }

func (e *encoder) refer(named any) (any, error) {
	e.refs = append(e.refs, named)
	return map[string]int{"$ref": len(e.refs) - 1}, nil
}

func (e *encoder) encode(v reflect.Value) (any, error) {
	if kind := v.Kind(); (kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Func) && v.IsNil() {
		return nil, nil
	}
	switch value := v.Interface().(type) {
	case proxy:
		return e.refer(value.remote())
	case Null:
		return nil, nil
	case rawJSON:
		return json.RawMessage(value), nil
	case anyStream:
		if v.Kind() == reflect.Func {
			return e.refer(&object{value: v, stream: &producer{source: value}})
		}
	}
	switch v.Kind() {
	case reflect.Interface, reflect.Pointer:
		if declarations[v.Type()] != nil {
			return e.refer(&object{value: v})
		}
		return e.encode(v.Elem())
	case reflect.Float32, reflect.Float64:
		if math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0) {
			return nil, misfit("JSON has no %v", v.Float())
		}
		text := strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits())
		if !strings.ContainsAny(text, ".e") {
			text += ".0"
		}
		return json.Number(text), nil
	case reflect.Slice:
		if v.Type() == reflect.TypeFor[[]byte]() {
			return base64.StdEncoding.EncodeToString(v.Bytes()), nil
		}
		return e.list(v.Len(), v.Index)
	case reflect.Map:
		members := make(map[string]any, v.Len())
		for entries := v.MapRange(); entries.Next(); {
			item, err := e.encode(entries.Value())
			if err != nil {
				return nil, err
			}
			members[fmt.Sprint(entries.Key())] = item
		}
		return members, nil
	case reflect.Struct:
		return e.structure(v)
	}
	return v.Interface(), nil
}

func (e *encoder) list(length int, at func(int) reflect.Value) (_ any, err error) {
	items := make([]any, length)
	for index := range items {
		if items[index], err = e.encode(at(index)); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// markerOf gives the type of a struct's first field, which may be [Enum] or [Tuple].
func markerOf(t reflect.Type) reflect.Type {
	if t.NumField() == 0 {
		return nil
	}
	return t.Field(0).Type
}

func wireName(field reflect.StructField) string {
	if name, ok := field.Tag.Lookup("wire"); ok {
		return name
	}
	return field.Name
}

func (e *encoder) structure(v reflect.Value) (_ any, err error) {
	switch markerOf(v.Type()) {
	case reflect.TypeFor[Tuple]():
		return e.list(v.NumField()-1, func(at int) reflect.Value { return v.Field(at + 1) })
	case reflect.TypeFor[Enum]():
		return e.enum(v)
	}
	members := map[string]any{}
	for at := range v.NumField() {
		field := v.Type().Field(at)
		if !field.IsExported() || field.Tag.Get("optional") != "" && v.Field(at).IsZero() {
			continue
		} else if members[wireName(field)], err = e.encode(v.Field(at)); err != nil {
			return nil, err
		}
	}
	return members, nil
}

func (e *encoder) enum(v reflect.Value) (body any, err error) {
	var set []int
	for at := 1; at < v.NumField(); at++ {
		if !v.Field(at).IsZero() {
			set = append(set, at)
		}
	}
	if len(set) != 1 {
		return nil, misfit("exactly one field of %s must be set", v.Type().Name())
	}
	tagging, chosen, name := v.Type().Field(0).Tag, v.Field(set[0]), wireName(v.Type().Field(set[0]))
	tag, isTagged := tagging.Lookup("tag")
	content, isAdjacent := tagging.Lookup("content")
	isUnit := chosen.Kind() == reflect.Bool
	if !isUnit {
		body, err = e.encode(chosen)
	}
	switch members, _ := body.(map[string]any); {
	case err != nil || tagging.Get("untagged") != "":
		return body, err
	case !isTagged && isUnit:
		return name, nil
	case !isTagged:
		return map[string]any{name: body}, nil
	case isAdjacent && !isUnit:
		return map[string]any{tag: name, content: body}, nil
	case members != nil:
		members[tag] = name
		return members, nil
	}
	return map[string]any{tag: name}, nil
}
