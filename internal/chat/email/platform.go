package email

import (
	"chela/internal/chat/channel"
	"chela/internal/config"
)

// Platform describes email to the rest of chela.
func Platform() channel.Platform {
	known := config.Condition{Key: "address", Suffixes: providerDomains()}
	return channel.Platform{New: New, Platform: config.Platform{
		ID: "email", Name: "Email", Aliases: []string{"mailto"},
		Settings:    settings{},
		AccountsDoc: "Further mailboxes, by id. Each has the channel's keys, and inherits all but the password.",
		Credentials: []config.Credential{{
			Key: "password", Variable: "CHELA_EMAIL_PASSWORD", Name: "password", Verbatim: true,
			Help: "Give the mailbox's password. Gmail, Yahoo and most large providers want an app password, which is made in the account's security settings.",
			Flag: "channel-password", FlagUsage: "its account's password; CHELA_EMAIL_PASSWORD and the like if unset",
		}},
		Questions: []config.Question{
			{Key: "address", Prompt: "The assistant's address", Help: "Give the assistant a mailbox of its own. It cannot be the one that you write from."},
			{Key: "allowFrom", Prompt: "Your own address", Help: "Mail from this address counts as the owner's, once the receiving server has authenticated it."},
			{Key: "imap", Prompt: "IMAP server", Help: "Such as imap.example.com, or imap.gmail.com for Google Workspace.", Unless: known},
			{Key: "smtp", Prompt: "SMTP server", Help: "Such as smtp.example.com, or smtp.example.com:587.", Unless: known},
		},
		Traits: config.Traits{
			DirectChatIsUser: true, IgnoresStrangers: true, ThreadSessions: true, OneMessage: true, Untrusted: true,
		},
	}}
}

// settings are the config keys of one mailbox.
type settings struct {
	Options
	Password               string `json:"password" secret:"true" doc:"The password for IMAP and SMTP; CHELA_EMAIL_PASSWORD if unset."`
	config.ChannelSettings `without:"apiRoot,proxy,groupPolicy,groupAllowFrom,requireMention,allowBots,historyLimit,textChunkLimit,replyToMode,streaming,commands"`
}

// Options are the keys that only email has.
type Options struct {
	Address    string   `json:"address" doc:"The assistant's address, alone or as Name <address>."`
	User       string   `json:"user" doc:"The name to sign in with; the address if unset."`
	IMAP       string   `json:"imap" doc:"The IMAP server, as host, host:port, imaps://host:port or imap://host:port (STARTTLS); known for large providers."`
	SMTP       string   `json:"smtp" doc:"The SMTP server, as host, host:port, smtps://host:port or smtp://host:port (STARTTLS); known for large providers."`
	Mailbox    string   `json:"mailbox" doc:"The folder that is watched; INBOX if unset."`
	AuthservID []string `json:"authservId" doc:"Trust the topmost Authentication-Results header if it has one of these names; only for a server that writes one on every mail."`
}

// Account implements config.AccountSettings.
func (s settings) Account() config.ChannelAccount {
	s.Commands.Native = "true" // Mail has no menu to switch off, and the adapter needs the list to find a command in a mail.
	return config.ChannelAccount{Credentials: map[string]string{"password": s.Password}, ChannelSettings: s.ChannelSettings, Options: s.Options}
}
