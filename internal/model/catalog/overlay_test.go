package catalog

import (
	"reflect"
	"testing"

	"chela/internal/core/llm"
)

func TestOverlayCarriesEverySwitch(t *testing.T) {
	fill := func(flag bool, word string) llm.Compat {
		var c llm.Compat
		values := []any{&flag, word, []string{word}, map[string]string{"off": word}}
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
	if got := overlay(base, over); !reflect.DeepEqual(got, over) {
		t.Errorf("set switches did not win: %+v", got)
	}
	if got := overlay(base, llm.Compat{}); !reflect.DeepEqual(got, base) {
		t.Errorf("unset switches changed the base: %+v", got)
	}
}
