package json5

// Rename gives a member of an object another key, which must be an identifier, in the old one's quotes.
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
