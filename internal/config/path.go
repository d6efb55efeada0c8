package config

import (
	"strconv"
	"strings"
)

// keyPath is the address of a value, such as a.b[0]["x.y"].
type keyPath []step

type step struct {
	key     string
	index   int
	isIndex bool
}

func (p keyPath) String() string {
	var out strings.Builder
	for i, s := range p {
		switch {
		case s.isIndex:
			out.WriteString("[" + strconv.Itoa(s.index) + "]")
		case s.key == "" || strings.ContainsAny(s.key, ".[]\"' \t\r\n"):
			out.WriteString("[" + strconv.Quote(s.key) + "]")
		case i > 0:
			out.WriteString("." + s.key)
		default:
			out.WriteString(s.key)
		}
	}
	return out.String()
}
