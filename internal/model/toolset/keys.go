package toolset

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/model/wire"
)

// A path names a place in a call's arguments by the keys that lead to it. Arrays add no step.
const (
	step   = "\x00"
	anyKey = step + "\x01" // the values of a map
)

// keys holds the parameters of one tool that are sent under another name.
type keys struct {
	source    string            // the schema's text, whose words an alias avoids
	sent, own map[string]string // by the other
	declared  map[string]bool   // the path of every property, so that the keys of free-form maps are left alone
}

func (k *keys) alias(name string) string {
	if k.sent[name] == "" {
		sent := alias(name, func(s string) bool { _, used := k.own[s]; return used || strings.Contains(k.source, `"`+s+`"`) })
		k.sent[name], k.own[sent] = sent, name
	}
	return k.sent[name]
}

// rename returns arguments with the names that are sent, or else with the tool's own.
func (k *keys) rename(arguments json.RawMessage, toSent bool) json.RawMessage {
	if k == nil {
		return arguments
	}
	var out wire.JSON
	k.write(&out, gjson.Parse(wire.Arguments(arguments)), "", toSent, 0)
	return out.Bytes()
}

func (k *keys) write(out *wire.JSON, value gjson.Result, path string, toSent bool, depth int) {
	if value.Type != gjson.JSON || depth > maxDepth {
		out.Raw(value.Raw)
		return
	}
	out.Raw(value.Raw[:1])
	comma := ""
	for key, child := range value.ForEach {
		out.Raw(comma)
		comma = ","
		inner := path
		if value.IsObject() {
			name := key.Str
			if own, ok := k.own[name]; ok && !toSent && k.declared[path+step+own] {
				name = own
			}
			if inner = path + step + name; !k.declared[inner] {
				inner = path + anyKey
			} else if sent, ok := k.sent[name]; ok && toSent {
				name = sent
			}
			out.String(name).Raw(":")
		}
		k.write(out, child, inner, toSent, depth+1)
	}
	out.Raw(value.Raw[len(value.Raw)-1:])
}
