package config

import (
	"strings"
	"unicode"
)

// PhoneNumber returns an international phone number as + and its digits. It takes the ways in which people write or
// copy one, such as "+1 (555) 123-4567", "0044 20 7946 0000" and "15551234567@s.whatsapp.net". A number that
// begins with a single 0 lacks its country, and is refused.
func PhoneNumber(text string) (number string, ok bool) {
	if user, server, found := strings.Cut(text, "@"); found {
		if server = strings.ToLower(strings.TrimSpace(server)); server != "s.whatsapp.net" && server != "c.us" {
			return "", false
		}
		text, _, _ = strings.Cut(user, ":") // a device's number follows the colon
	}
	number = strings.Map(func(r rune) rune {
		switch {
		case r >= '！' && r <= '～': // typed in full width
			r -= '！' - '!'
		case unicode.IsSpace(r), unicode.In(r, unicode.Pd, unicode.Cf): // a phone's address book adds invisible marks
			return -1
		}
		if strings.ContainsRune("()-./", r) {
			return -1
		}
		return r
	}, strings.Replace(text, "(0)", "", 1))
	number, plus := strings.CutPrefix(number, "+")
	if !plus {
		number = strings.TrimPrefix(number, "00")
	}
	if len(number) < 7 || len(number) > 15 || number[0] == '0' || strings.Trim(number, "0123456789") != "" {
		return "", false
	}
	return "+" + number, true
}

// ChatID returns the id of a chat or a person in the form that the platform's adapter gives it.
func (p Platform) ChatID(id string) string {
	if number, ok := PhoneNumber(id); ok && p.Traits.PhoneNumbers {
		return number
	}
	return id
}
