package discord

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
)

// Discord's JSON error codes.
const (
	unknownChannel    = 10003
	unknownMember     = 10007
	unknownMessage    = 10008
	slowMode          = 20016
	channelTooBusy    = 20028
	guildTooBusy      = 20029
	openingTooFast    = 40003
	sendingPaused     = 40004
	tooLarge          = 40005
	featurePaused     = 40006
	isAForum          = 40058
	serviceTooBusy    = 40062
	firewalled        = 40333
	missingAccess     = 50001
	cannotMessageUser = 50007
	notForText        = 50008
	missingPermission = 50013
	invalidForm       = 50035
	noSharedGuild     = 50278
	overloaded        = 130000
	cannotReply       = 160002
	cannotReference   = 160009
)

// apiError is an answer whose status is not one of success.
type apiError struct {
	status     int
	Code       int         `json:"code"`
	Message    string      `json:"message"`
	RetryAfter json.Number `json:"retry_after"`
	Global     bool        `json:"global"`
}

func (r *apiError) Error() string {
	text := fmt.Sprintf("Discord answered %d (%s)", r.status, cmp.Or(r.Message, http.StatusText(r.status)))
	switch {
	case r.status == http.StatusUnauthorized:
		return text + ": the token is refused; " + tokenAdvice
	case r.Code == missingAccess || r.Code == missingPermission:
		return text + "; let the bot view that channel, send messages and attach files there"
	case r.Code == cannotMessageUser || r.Code == noSharedGuild:
		return text + "; they must share a server with the bot, and allow direct messages from it"
	case r.Code == isAForum || r.Code == notForText:
		return text + "; give the id of a text channel, or of a post in a forum"
	case r.Code == unknownChannel:
		return text + "; a target is a channel's id, or user:ID for a person"
	case r.Code == tooLarge || r.status == http.StatusRequestEntityTooLarge:
		return text + "; the file is over Discord's limit for that chat"
	}
	return text
}

func codeOf(err error) int {
	if r, ok := errors.AsType[*apiError](err); ok {
		return r.Code
	}
	return 0
}

// isPermanent reports whether the same request would always be refused.
func (r *apiError) isPermanent() bool {
	switch {
	case r.status >= http.StatusInternalServerError:
		return false
	case r.status == http.StatusUnauthorized || r.status == http.StatusRequestEntityTooLarge:
		return true
	}
	temporary := []int{slowMode, channelTooBusy, guildTooBusy, openingTooFast, sendingPaused, featurePaused, serviceTooBusy, firewalled, overloaded}
	return r.Code != 0 && !slices.Contains(temporary, r.Code) // an error with no code comes from a proxy
}
