package json5

// Rename changes the key of an object's member, keeping its style of quotes. The new key must be an identifier.
func (e Editor) Rename(member *Value, key string) string {
	p := parser{text: e.text, pos: member.head}
	if mark := e.text[member.head : member.head+1]; mark == `"` || mark == "'" {
		key = mark + key + mark
		_, _ = p.quoted() // it has been parsed before
	} else {
		_, _ = p.identifier()
	}
	return e.text[:member.head] + key + e.text[p.pos:]
}
