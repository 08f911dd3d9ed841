package sdk

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"reflect"
	"strconv"
)

// A decoder fills typed values from parsed JSON, and the references of its message.
type decoder struct {
	ctx  context.Context
	refs []any
}

// ref gives the object that a value of the form {"$ref": 0} names, or nil.
func (d *decoder) ref(value any) any {
	members, _ := value.(map[string]any)
	number, _ := members["$ref"].(json.Number)
	if at, err := strconv.Atoi(string(number)); err == nil && at >= 0 && at < len(d.refs) {
		return d.refs[at]
	}
	return nil
}

// member decodes one argument or field. It may be absent if nil can stand for that.
func (d *decoder) member(members map[string]any, name string, into reflect.Value) error {
	value, found := members[name]
	if kind := into.Kind(); !found && kind != reflect.Pointer && into.Type() != reflect.TypeFor[any]() {
		return misfit("`%s` is missing", name)
	} else if err := d.decode(value, into); err != nil {
		return misfit("`%s`: %v", name, err)
	}
	return nil
}

func (d *decoder) decode(value any, into reflect.Value) error {
	if stream, ok := into.Addr().Interface().(streamTarget); ok {
		return stream.decode(d, value)
	} else if fits, err := d.decodeByKind(value, into); fits {
		return err
	}
	return misfit("expected %s, and got %.80s", into.Type(), mustMarshal(value))
}

// decodeByKind says whether the value has the right shape. The error is then about something inside it.
func (d *decoder) decodeByKind(value any, into reflect.Value) (fits bool, err error) {
	t := into.Type()
	switch text, isText := value.(string); {
	case t == reflect.TypeFor[Null]():
		return value == nil, nil
	case t == reflect.TypeFor[[]byte]():
		bytes, err := base64.StdEncoding.DecodeString(text)
		into.SetBytes(bytes)
		return err == nil && (isText || value == nil), nil
	case t.Kind() == reflect.String && t != reflect.TypeFor[json.Number]():
		into.SetString(text)
		return isText, nil
	}
	switch t.Kind() {
	case reflect.Pointer:
		if value == nil {
			return true, nil
		}
		into.Set(reflect.New(t.Elem()))
		return true, d.decode(value, into.Elem())
	case reflect.Interface:
		return d.dynamic(value, into)
	case reflect.Bool:
		flag, ok := value.(bool)
		into.SetBool(flag)
		return ok, nil
	case reflect.Slice:
		items, ok := value.([]any)
		into.Set(reflect.MakeSlice(t, len(items), len(items)))
		return ok, d.list(items, into.Index)
	case reflect.Map:
		members, ok := value.(map[string]any)
		return ok, d.entries(members, into)
	case reflect.Struct:
		return d.structure(value, into)
	}
	number, ok := value.(json.Number)
	return ok && json.Unmarshal([]byte(number), into.Addr().Interface()) == nil, nil
}

// dynamic fills a handle, or a value of type any.
func (d *decoder) dynamic(value any, into reflect.Value) (fits bool, err error) {
	declared := declarations[into.Type()]
	switch named := d.ref(value).(type) {
	case *object:
		value = named.value.Interface()
	case *Remote:
		if value = named; declared != nil {
			value = declared.proxy(named)
		} else if named.isStream {
			value = read[any](d.ctx, named)
		}
	}
	switch inner := reflect.ValueOf(value); value.(type) {
	case nil:
		return declared == nil, nil
	case []any, map[string]any:
		copied := reflect.New(inner.Type()).Elem()
		err, value = d.decode(value, copied), copied.Interface()
	}
	if fits = reflect.TypeOf(value).AssignableTo(into.Type()); fits {
		into.Set(reflect.ValueOf(value))
	}
	return fits, err
}

func (d *decoder) list(items []any, at func(int) reflect.Value) error {
	for index, item := range items {
		if err := d.decode(item, at(index)); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) entries(members map[string]any, into reflect.Value) error {
	into.Set(reflect.MakeMapWithSize(into.Type(), len(members)))
	for name := range members {
		key, item := reflect.New(into.Type().Key()).Elem(), reflect.New(into.Type().Elem()).Elem()
		if key.Type() == reflect.TypeFor[string]() {
			key.SetString(name)
		} else if err := d.decode(json.Number(name), key); err != nil {
			return err
		}
		if err := d.member(members, name, item); err != nil {
			return err
		}
		into.SetMapIndex(key, item)
	}
	return nil
}

func (d *decoder) structure(value any, into reflect.Value) (fits bool, err error) {
	switch markerOf(into.Type()) {
	case reflect.TypeFor[Tuple]():
		items, _ := value.([]any)
		if len(items) != into.NumField()-1 {
			return false, nil
		}
		return true, d.list(items, func(at int) reflect.Value { return into.Field(at + 1) })
	case reflect.TypeFor[Enum]():
		return d.enum(value, into)
	}
	members, fits := value.(map[string]any)
	for at := 0; fits && err == nil && at < into.NumField(); at++ {
		field := into.Type().Field(at)
		if _, found := members[wireName(field)]; field.IsExported() && (found || field.Tag.Get("optional") == "") {
			err = d.member(members, wireName(field), into.Field(at))
		}
	}
	return fits, err
}

func (d *decoder) enum(value any, into reflect.Value) (fits bool, err error) {
	tagging := into.Type().Field(0).Tag
	tag, isTagged := tagging.Lookup("tag")
	content, isAdjacent := tagging.Lookup("content")
	isUntagged := tagging.Get("untagged") != ""
	members, _ := value.(map[string]any)
	for at := 1; at < into.NumField(); at++ {
		field, name := into.Field(at), wireName(into.Type().Field(at))
		isUnit := field.Kind() == reflect.Bool
		body, matches := members[name]
		switch {
		case isUntagged:
			body, matches = value, !isUnit || value == nil
		case isAdjacent:
			body, matches = members[content], members[tag] == name
		case isTagged:
			rest := maps.Clone(members)
			delete(rest, tag)
			body, matches = rest, members[tag] == name
		case isUnit:
			matches = value == name
		}
		if matches && isUnit {
			field.SetBool(true)
			return true, nil
		} else if matches {
			payload := reflect.New(field.Type().Elem())
			if err := d.decode(body, payload.Elem()); err == nil || !isUntagged {
				field.Set(payload)
				return true, err
			}
		}
	}
	return false, nil
}
