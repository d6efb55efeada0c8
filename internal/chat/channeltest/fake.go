// Package channeltest is the one suite that every adapter passes, against a strict fake of its platform.
package channeltest

import (
	"time"
	"unicode/utf16"

	"chela/internal/config"
	"chela/internal/core/work"
)

// Fake is a test server for a platform, on which a test can act as a user or cause faults. It refuses what the real platform refuses.
type Fake interface {
	// Account has the fake's address and tokens.
	Account() config.ChannelAccount
	// Post has a person do something, and is called only while a receiver is connected. The fake
	// brings it again on each new connection until it has been acknowledged.
	Post(Incoming) Posted
	// Redeliver delivers a posted message once more, in a new envelope.
	Redeliver(Posted)
	// Acknowledged reports whether the platform has been told that the posted message has arrived.
	Acknowledged(Posted) bool
	// FailSend makes the next attempt to post a message fail.
	FailSend(Fault)
	// Drop cuts the receiver's connection without a closing handshake.
	Drop()
	// Connections counts the open sockets or waiting polls of receivers.
	Connections() int
	// Screen lists the bot's messages in a chat or thread, as they now stand.
	Screen(work.Route) []Shown
	// Close stops the server. It may be called twice.
	Close()
}

// Where is a kind of place to write in.
type Where int

// The places.
const (
	InDirect Where = iota
	InGroup
	InThread // of a group
)

// Incoming is one act of a person. It is a press if Press is set, and otherwise a message.
type Incoming struct {
	Where   Where
	Text    string
	Mention bool // the bot is mentioned in front of the text
	Command bool // Text is "/name args", and is sent as a native command
	Own     bool // the bot itself wrote it
	File    []byte
	Name    string // of the file
	Voice   bool
	// Press is the label of a button on the bot's last message in that place.
	Press string
}

// Posted identifies an Incoming that was posted to a fake.
type Posted struct {
	Ref    string     // the fake's own handle
	Route  work.Route // To and Thread: where an answer belongs
	Sender string
}

// Fault is a way for a send to fail.
type Fault int

// The faults.
const (
	Outage      Fault = iota + 1 // a 502
	RateLimited                  // with a wait of RetryAfter
	Forbidden                    // the bot may not write there
)

// RetryAfter is the wait that a RateLimited send asks for.
const RetryAfter = 7 * time.Second

// Shown is one of the bot's messages.
type Shown struct {
	ID      string
	Text    string // markup may be left in, but not entities such as &lt;
	Name    string // of its file
	File    []byte
	Buttons []string // their labels
	// FetchesLinks is set if the platform would visit an address in the text, for a preview.
	FetchesLinks bool
}

// Units counts UTF-16 units, as the platforms do, and not with the code that is under test.
func Units(s string) int { return len(utf16.Encode([]rune(s))) }
