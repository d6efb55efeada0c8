package login

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"

	"chela/internal/base/atomicfile"
	"chela/internal/base/texts"
)

// NewAccount is the name of a ChatGPT account or workspace that chela has not been registered with yet.
const NewAccount = "new"

// AccountsFile holds the accounts. It is beside the file of the sign-in.
const AccountsFile = "chatgpt-accounts.json"

// accounts is what outlasts a ChatGPT sign-in: this host's id, and chela's registrations. It holds no secret. It has a
// file of its own, so that tokens can be copied to another machine without the host's id.
type accounts struct {
	HostID   string     `json:"hostId"`
	Accounts []*account `json:"accounts"` // the last one used comes last

	path string
}

// account is chela's registration with one user and workspace.
type account struct {
	Label    string `json:"label,omitempty"` // unique, unlike the address
	ClientID string `json:"clientId"`
	Subject  string `json:"subject,omitempty"` // empty until a sign-in has succeeded
	Email    string `json:"email,omitempty"`
	Declined bool   `json:"declined,omitempty"` // the user did not allow the use of their plan
}

func readAccounts(profilesPath string) (*accounts, error) {
	saved := &accounts{path: filepath.Join(filepath.Dir(profilesPath), AccountsFile)}
	data, err := os.ReadFile(saved.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err == nil && (json.Unmarshal([]byte(texts.DecodeLossy(data)), saved) != nil || slices.Contains(saved.Accounts, nil)) {
		return nil, fmt.Errorf("%s is damaged; move it away, and sign in again", saved.path)
	}
	saved.HostID = cmp.Or(saved.HostID, "urn:uuid:"+uuid.NewString())
	return saved, nil
}

func (a *accounts) write() error {
	data, _ := json.MarshalIndent(a, "", "  ") // Strings cannot fail.
	return atomicfile.WritePrivate(a.path, append(data, '\n'))
}

// pick returns the account with a label. With no label it returns the last one used, or a new one if there is none.
func (a *accounts) pick(label string) (*account, error) {
	label = strings.TrimSpace(label)
	if strings.EqualFold(label, NewAccount) || label == "" && len(a.Accounts) == 0 {
		return &account{}, nil
	}
	choices := []string{NewAccount}
	for _, known := range slices.Backward(a.Accounts) {
		if label == "" || strings.EqualFold(known.Label, label) {
			return known, nil
		} else if known.Label != "" {
			choices = slices.Insert(choices, 0, known.Label)
		}
	}
	return nil, fmt.Errorf("the account %.80q has not been used here; name %s", label, texts.List(choices, "or"))
}

// use makes an account the last one used, and gives it a label if it has none.
func (a *accounts) use(who *account) {
	others := slices.DeleteFunc(a.Accounts, func(known *account) bool { return known == who })
	name := cmp.Or(who.Email, "account")
	for n, label := 2, name; who.Label == ""; n, label = n+1, fmt.Sprintf("%s/%d", name, n) {
		if !slices.ContainsFunc(others, func(known *account) bool { return strings.EqualFold(known.Label, label) }) {
			who.Label = label
		}
	}
	others = append(others, who)
	a.Accounts = others
}
