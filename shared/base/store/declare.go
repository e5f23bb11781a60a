package store

import "github.com/slipway-dev/slipway/shared/base/fault"

// declared is filled while packages are initialised, and only read afterwards.
var declared = map[string]func(Item) (any, error){}

// Declare makes a package's Kind. Two of one name would overwrite each other's items, so that panics.
func Declare[T any](name string, format int) Kind[T] {
	if declared[name] != nil {
		panic("the kind " + name + " is declared twice")
	}
	kind := Kind[T]{Name: name, Format: format}
	declared[name] = func(item Item) (any, error) { return kind.Decode(item) }
	return kind
}

// Open reads an item of any kind that this program knows.
func Open(item Item) (any, error) {
	if decode := declared[item.Kind]; decode != nil {
		return decode(item)
	}
	return nil, fault.Invalid("UnreadableItem", "this release knows no items of the kind %q", item.Kind)
}
