package work

// Profile is what access rules may go by besides a sender's id. It is kept with what the sender has
// set going, so that the rules can be applied again later.
type Profile struct {
	ChatKind string   `json:"chatKind,omitempty"` // "direct", "group" or "channel"
	Username string   `json:"username,omitempty"`
	Roles    []string `json:"roles,omitempty"`
	Space    string   `json:"space,omitempty"` // the server or team that the chat is in
}

// OnRecord returns nil for the profile of an input that did not come from a chat, or that was stored without one.
func (p Profile) OnRecord() *Profile {
	if p.ChatKind == "" {
		return nil
	}
	return &p
}
