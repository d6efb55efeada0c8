package llm

import (
	"reflect"
	"testing"
)

// Filling the fields by reflection catches a switch that was added to Compat but not to Merge.
func TestMergeCarriesEverySwitch(t *testing.T) {
	fill := func(flag bool, word string) Compat {
		var c Compat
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
	if got := base.Merge(over); !reflect.DeepEqual(got, over) {
		t.Errorf("set switches did not win: %+v", got)
	}
	if got := base.Merge(Compat{}); !reflect.DeepEqual(got, base) {
		t.Errorf("unset switches changed the base: %+v", got)
	}
}
