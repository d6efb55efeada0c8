package catalog

import (
	"reflect"
	"testing"

	"chela/internal/core/llm"
	"chela/internal/testkit/check"
)

func TestOverlayCarriesEverySwitch(t *testing.T) {
	fill := func(flag bool, word string) llm.Compat {
		var c llm.Compat
		values := []any{&flag, word, len(word), []string{word}, map[string]string{"off": word}}
		for _, field := range reflect.ValueOf(&c).Elem().Fields() {
			for _, v := range values {
				if reflect.TypeOf(v) == field.Type() {
					field.Set(reflect.ValueOf(v))
				}
			}
			if field.IsZero() {
				t.Fatalf("no sample value for a field of type %s", field.Type())
			}
		}
		return c
	}
	base, over := fill(true, "a"), fill(false, "b")
	check.Equal(t, overlay(base, over), over, "set switches did not win")
	check.Equal(t, overlay(base, llm.Compat{}), base, "unset switches changed the base")
}
