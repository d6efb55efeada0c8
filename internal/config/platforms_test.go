package config_test

import (
	"testing"

	"chela/internal/app/builtin"
	"chela/internal/config"
)

// TestMain hands the program's registry to the tests inside the package, which cannot import it.
func TestMain(m *testing.M) {
	config.BuiltIn = builtin.Registry()
	m.Run()
}
