package email

import (
	"errors"
	"fmt"
	"net/mail"
	"slices"
	"strings"
	"time"

	"chela/internal/base/texts"
)

// maxClockError is how far a mail's date may lie after its arrival.
const maxClockError = 24 * time.Hour

// judge returns why a mail must not be answered, whoever its sender is, or nil. horizon is the oldest date that is accepted.
func (a *Adapter) judge(m envelope, horizon time.Time) error {
	if m.from.Address == "" {
		return errors.New("its header cannot be read, or does not name one sender with a plain address")
	}
	// A signature covers the last header of a name, and programs read the first, so a second one can change a signed mail.
	for _, field := range []string{"From", "To", "Subject", "Date", "Message-Id", "Content-Type", "Content-Transfer-Encoding"} {
		if len(m.header.Values(field)) > 1 {
			return fmt.Errorf("it has more than one %s header", field)
		}
	}
	switch sign := m.automatic(); {
	case m.from.Address == a.self.Address:
		return errors.New("it is from the assistant's own address; write from another one")
	case sign != "":
		return fmt.Errorf("it has %s, and mail from lists and programs is never answered", sign)
	case !a.isRecipient(m):
		return fmt.Errorf("its To line does not name %s; a copy by Cc or Bcc is not answered", a.self.Address)
	case m.date.Before(horizon), m.date.After(m.arrived.Add(maxClockError)):
		return errors.New("its date is missing, over a week old or in the future; check the sender's clock")
	}
	return a.authenticate(m)
}

// isRecipient keeps out a genuine mail to somebody else, which that person could send on with its signature intact. Cc does not
// count, since one can be added to a mail that was signed without it.
func (a *Adapter) isRecipient(m envelope) bool {
	local, domain, _ := strings.Cut(a.self.Address, "@")
	recipients, _ := addressParser().ParseList(m.header.Get("To"))
	return slices.ContainsFunc(recipients, func(to *mail.Address) bool {
		address := strings.ToLower(to.Address)
		return isAtoms(to.Address) && (address == a.self.Address || strings.HasPrefix(address, local+"+") && domainOf(address) == domain)
	})
}

// authenticate returns nil if the receiving server vouches for the domain in the From line. A server puts its header above
// those that came with the mail, so only the topmost counts.
func (a *Adapter) authenticate(m envelope) error {
	if !m.header.Has(authResultsField) {
		return errors.New("the receiving server gave it no Authentication-Results header, so its sender could be anybody; " +
			"some servers add none to mail from their own users, so try writing from another provider")
	}
	results, err := parseAuthResults(m.header.Get(authResultsField))
	if err != nil {
		return err
	}
	if !a.isOwnServer(results.server) {
		return fmt.Errorf("its topmost Authentication-Results header is by %q, which authservId does not list; "+
			"add that name only if it is the mailbox's own server", texts.Line(results.server, 80))
	}
	domain := domainOf(m.from.Address)
	passed, failed := map[string]bool{}, false
	for _, check := range results.checks {
		about := map[string][]string{"dmarc": {"header.from"}, "dkim": {"header.d", "header.i"}, "spf": {"smtp.mailfrom"}}[check.method]
		if check.result == "pass" && check.domain(about...) == domain {
			passed[check.method] = true
		}
		failed = failed || check.method == "dmarc" && check.result == "fail"
	}
	switch {
	case failed || len(passed) == 0:
		return fmt.Errorf("the receiving server found no proof by DMARC, DKIM or SPF that it came from %s; "+
			"if it is genuine, that domain has to set up DKIM or SPF", domain)
	case passed["spf"]:
		return nil
	default:
		return checkSignatures(m, domain)
	}
}

func (a *Adapter) isOwnServer(name string) bool {
	return slices.ContainsFunc(a.authservIDs, func(id string) bool {
		id = strings.ToLower(strings.TrimSpace(id))
		return id == name || strings.HasPrefix(id, "*.") && strings.HasSuffix(name, id[1:])
	})
}

// checkSignatures is for a mail that did not come straight from its domain's servers. Whoever passed it on could have changed
// what its DKIM signature leaves out. The result does not say which signature passed, so all that might count are checked.
func checkSignatures(m envelope, domain string) error {
	labels := strings.Split(domain, ".")
	ending := strings.Join(labels[max(len(labels)-2, 0):], ".")
	for _, signature := range m.header.Values("Dkim-Signature") {
		tags := map[string]string{}
		for tag := range strings.SplitSeq(strings.Join(strings.Fields(signature), ""), ";") {
			name, value, _ := strings.Cut(tag, "=")
			tags[name] = strings.ToLower(value)
		}
		if !strings.HasSuffix("."+tags["d"], "."+ending) {
			continue
		}
		if _, partial := tags["l"]; partial {
			return errors.New("it did not pass SPF, and its DKIM signature covers only part of its text")
		}
		for _, field := range []string{"to", "subject", "date", "message-id"} {
			if !slices.Contains(strings.Split(tags["h"], ":"), field) {
				return fmt.Errorf("it did not pass SPF, and its DKIM signature does not cover the header %s", field)
			}
		}
	}
	return nil
}
