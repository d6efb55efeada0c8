package toolset

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/model/wire"
)

// A path names a place in a call's arguments by the keys that lead to it. Arrays add no step.
const (
	pathSeparator = "\x00"
	anyKey        = pathSeparator + "\x01" // the values of a map
)

// keyAliases holds the parameters of one tool that are sent under another name.
type keyAliases struct {
	source         string            // the schema's text; an alias must not match a string in it
	sent, original map[string]string // sent maps an original name to its alias, and original is the reverse
	declared       map[string]bool   // the path of every property, so that the keys of free-form maps are left alone
}

func (k *keyAliases) alias(name string) string {
	if k.sent[name] == "" {
		sent := alias(name, func(s string) bool { _, used := k.original[s]; return used || strings.Contains(k.source, `"`+s+`"`) })
		k.sent[name], k.original[sent] = sent, name
	}
	return k.sent[name]
}

// rename returns arguments with their keys changed to the aliases if toSent is set, and back to the
// original names otherwise.
func (k *keyAliases) rename(arguments json.RawMessage, toSent bool) json.RawMessage {
	if k == nil {
		return arguments
	}
	var out wire.JSON
	k.write(&out, gjson.Parse(wire.Arguments(arguments)), "", toSent, 0)
	return out.Bytes()
}

func (k *keyAliases) write(out *wire.JSON, value gjson.Result, path string, toSent bool, depth int) {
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
			if original, ok := k.original[name]; ok && !toSent && k.declared[path+pathSeparator+original] {
				name = original
			}
			if inner = path + pathSeparator + name; !k.declared[inner] {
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
