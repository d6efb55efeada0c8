package discord

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"chela/internal/base/texts"
	"chela/internal/chat/channel"
)

const (
	slashCommand, buttonPress = 2, 3

	answerWithMessage, answerWithNothing = 4, 6
	onlyForSenderFlag                    = 1 << 6

	// Discord calls an interaction failed unless it is answered within 3 s.
	answerBy = 1500 * time.Millisecond

	chatInput, textOption                  = 1, 3
	inGuilds, inBotChats                   = 0, 1
	menuLimit, nameLimit, descriptionLimit = 100, 32, 100
)

type interaction struct {
	ID, Token string
	Type      int
	Guild     string `json:"guild_id"`
	ChannelID string `json:"channel_id"`
	Channel   room
	Member    member // in a guild
	User      user   // elsewhere
	Data      struct {
		Name     string
		CustomID string `json:"custom_id"`
		Options  []struct{ Value any }
	}
}

func (a *adapter) interactionMessage(ctx context.Context, i interaction) (*channel.Message, error) {
	text := i.Data.CustomID
	if i.Type == slashCommand {
		text = "/" + i.Data.Name
		for _, option := range i.Data.Options {
			if option.Value != nil {
				text += " " + fmt.Sprint(option.Value)
			}
		}
	} else if i.Type != buttonPress {
		return nil, nil
	}
	if i.Channel.Parent != "" || i.Channel.Type == groupChat { // otherwise the channel object may be too incomplete to rely on
		a.rooms.Put(i.Channel.ID, i.Channel)
	}
	chat, err := a.chatOf(ctx, i.Guild, cmp.Or(i.ChannelID, i.Channel.ID))
	if err != nil {
		return nil, err
	}
	return &channel.Message{Key: i.ID, Chat: chat, From: personOf(cmp.Or(i.Member.User, i.User), i.Member), Text: strings.TrimSpace(text), Addressed: true}, nil
}

// acknowledge stops Discord's spinner, once the interaction is committed or when time runs short. The real reply is sent
// later as an ordinary message. Acknowledging before the commit loses nothing, since a resume continues from the last
// committed sequence number.
func (c *connection) acknowledge(ctx context.Context, e event) {
	i, err := decode[interaction](e)
	if err != nil || !isID(i.ID) || i.Type != slashCommand && i.Type != buttonPress {
		return
	}
	state := "was received."
	select {
	case <-e.committed:
	case <-time.After(answerBy):
		state = "is waiting for its turn."
	case <-ctx.Done():
		return
	}
	body := object{"type": answerWithNothing}
	if i.Type == slashCommand {
		body = object{"type": answerWithMessage, "data": object{
			"content": "`/" + i.Data.Name + "` " + state, "flags": onlyForSenderFlag, "allowed_mentions": object{"parse": []string{}},
		}}
	}
	limited, cancel := context.WithTimeout(ctx, 2*answerBy)
	defer cancel()
	// The bot's rate limits do not apply to this route.
	_, err = c.rest.request(limited, http.MethodPost, "/interactions/"+i.ID+"/"+url.PathEscape(i.Token)+"/callback", body, nil)
	if err != nil && ctx.Err() == nil {
		c.inbox.Log("a command or a press could not be confirmed to Discord", "error", err)
	}
}

// setMenu registers the slash commands in the background. After a temporary failure the next connection tries again.
func (c *connection) setMenu(ctx context.Context) {
	application := c.session.application
	if !isID(application) || c.menuIsSet.Swap(true) {
		return
	}
	menu := []object{}
	for _, command := range c.inbox.Commands() {
		if len(command.Name) > nameLimit || len(menu) == menuLimit {
			continue
		}
		entry := object{
			"type": chatInput, "name": command.Name, "contexts": []int{inGuilds, inBotChats},
			"description": texts.Head(cmp.Or(command.Description, command.Name), descriptionLimit),
		}
		if command.TakesArgs {
			entry["options"] = []object{{"type": textOption, "name": "input", "description": "What follows the command"}}
		}
		menu = append(menu, entry)
	}
	c.background.Go(func() {
		err := c.rest.call(ctx, http.MethodPut, "/applications/"+application+"/commands", menu, nil)
		c.menuIsSet.Store(err == nil || channel.IsPermanent(err))
		if err != nil && ctx.Err() == nil {
			c.inbox.Log("the slash commands could not be registered; they still work as plain messages", "error", err)
		}
	})
}
