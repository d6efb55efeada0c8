package work

// Route is a chat that something is sent to. An input's route is fixed when it is accepted, so a
// reply never goes to whichever chat happened to be active last.
type Route struct {
	Channel string `json:"channel"`
	Account string `json:"account,omitempty"`
	To      string `json:"to"`
	Thread  string `json:"thread,omitempty"`
	// Message is the platform's id of the message that is being answered.
	Message string `json:"message,omitempty"`
}

// Button is a choice under a message. Pressing it is the same as writing Command, which has at most 64 bytes.
type Button struct {
	Label   string `json:"label"`
	Command string `json:"command"`
}

// Chat is the route without the message.
func (r Route) Chat() Route {
	r.Message = ""
	return r
}
