package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"chela/internal/config"
)

// convertMatrix makes each Matrix account mean in chela what it meant in OpenClaw.
func (c *converter) convertMatrix() {
	channel := find(c.root, "channels", "matrix")
	if channel == nil {
		return
	}
	allowlistOnly := textAt(take(channel, "allowlistOnly")) == "true"
	accounts := members(find(channel, "accounts"))
	for _, account := range slices.Concat(accounts, []*node{channel}) {
		name, prefix := "channels.matrix", "MATRIX_"
		if account != channel {
			name += ".accounts." + account.Key
		}
		if account != channel && account.Key != config.DefaultAccount {
			prefix += variableWord(account.Key) + "_"
		}
		for _, key := range [][2]string{{"homeserver", "HOMESERVER"}, {"userId", "USER_ID"}, {"accessToken", "ACCESS_TOKEN"}, {"password", "PASSWORD"}} {
			if variable := prefix + key[1]; find(account, key[0]) == nil && c.theirs.Env[variable] != "" {
				put(account, text("${"+variable+"}"), key[0])
			}
		}
		inherited := func(keys ...string) *node { return cmp.Or(find(account, keys...), find(channel, keys...)) }
		if textAt(take(account, "allowlistOnly")) == "true" || allowlistOnly {
			if textAt(inherited("dm", "policy")) != "disabled" {
				put(account, text("allowlist"), "dm", "policy")
			}
			if textAt(inherited("groupPolicy")) == "open" {
				put(account, text("allowlist"), "groupPolicy")
			}
		}
		// A room of the channel's is inherited by every account, each of which may have a list of senders.
		limited := len(textsAt(inherited("groupAllowFrom"))) > 0 ||
			account == channel && slices.ContainsFunc(accounts, func(a *node) bool { return find(a, "groupAllowFrom") != nil })
		if !limited {
			openListedRooms(cmp.Or(find(account, "groups"), find(account, "rooms")))
		}
		c.reviewMatrixKeys(name, account, textAt(inherited("encryption")) == "true")
	}
}

// variableWord spells an account's id as it stands in the names of OpenClaw's variables.
func variableWord(id string) string {
	var word strings.Builder
	for _, r := range strings.ToUpper(id) {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			word.WriteRune(r)
		} else {
			fmt.Fprintf(&word, "_X%X_", r)
		}
	}
	return word.String()
}

// openListedRooms lets everybody be heard in the rooms that are listed by name, as in OpenClaw. chela would hear only
// those in allowFrom. That stays so for *, which covers any room that a stranger gets the bot into.
func openListedRooms(rooms *node) {
	for _, room := range members(rooms) {
		if room.Key != "*" && find(room, "users") == nil && find(rooms, "*", "users") == nil {
			put(room, list("*"), "users")
		}
	}
}

// reviewMatrixKeys says what an account needs because its encryption keys stay with OpenClaw.
func (c *converter) reviewMatrixKeys(name string, account *node, encrypted bool) {
	switch {
	case !encrypted:
	case find(account, "password") != nil:
		c.report.needsReview(name, "chela signs in as a new device; set recoveryKey to the account's recovery key, so that it can verify that device")
	case find(account, "accessToken") != nil:
		c.report.needsReview(name, "the access token's encryption keys stay with OpenClaw, so it will not connect; set userId and password, and recoveryKey to verify the new device")
	}
}
