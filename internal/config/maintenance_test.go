package config

import "testing"

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "512": 512, "7b": 7, "1k": 1 << 10, "500MB": 500 << 20, "1.5 GiB": 3 << 29, "2tb": 2 << 40} {
		if got, ok := parseSize(text); got != want || !ok {
			t.Errorf("%q is %d (%t), want %d", text, got, ok, want)
		}
	}
	for _, text := range []string{"gb", "-1mb", "lots", "1gbb", "nan", "inf", "1e30tb", "true", "1,000"} {
		if got, ok := parseSize(text); ok {
			t.Errorf("%q was read as %d", text, got)
		}
	}
}
