package telegram

// These are the fields of the Bot API's objects that are read.

type update struct {
	ID      int64    `json:"update_id"`
	Message *message `json:"message"`
	Edited  *message `json:"edited_message"`
	Press   *struct {
		ID      string   `json:"id"`
		From    user     `json:"from"`
		Message *message `json:"message"`
		Data    string   `json:"data"`
	} `json:"callback_query"`
}

// user is a person, a bot or a chat, which have most fields in common.
type user struct {
	ID        int64  `json:"id"`
	Bot       bool   `json:"is_bot"`
	FirstName string `json:"first_name"`
	LastName  string `json:"last_name"`
	Username  string `json:"username"`
	Type      string `json:"type"`
	Title     string `json:"title"`
	Forum     bool   `json:"is_forum"`
	OfChannel bool   `json:"is_direct_messages"`
}

type message struct {
	ID         int64 `json:"message_id"`
	Date       int64 `json:"date"`
	Chat       user  `json:"chat"`
	From       user  `json:"from"`
	SenderChat *user `json:"sender_chat"`
	Thread     int64 `json:"message_thread_id"`
	InTopic    bool  `json:"is_topic_message"`

	Text            string   `json:"text"`
	Entities        []entity `json:"entities"`
	Caption         string   `json:"caption"`
	CaptionEntities []entity `json:"caption_entities"`

	ReplyTo *message `json:"reply_to_message"`
	// External is a message in another chat or topic that this one answers.
	External media `json:"external_reply"`
	Quote    struct {
		Text string `json:"text"`
	} `json:"quote"`
	Origin *struct {
		User       user   `json:"sender_user"`
		Name       string `json:"sender_user_name"`
		SenderChat user   `json:"sender_chat"`
		Chat       user   `json:"chat"`
	} `json:"forward_origin"`
	Automatic bool `json:"is_automatic_forward"`

	Album string `json:"media_group_id"`
	media
	Rich *struct {
		Blocks []richBlock `json:"blocks"`
	} `json:"rich_message"`

	Sticker *struct {
		Emoji string `json:"emoji"`
	} `json:"sticker"`
	Location *location `json:"location"`
	Venue    struct {
		Title   string `json:"title"`
		Address string `json:"address"`
	} `json:"venue"`
	Contact *struct {
		user
		Phone string `json:"phone_number"`
	} `json:"contact"`
	Poll *struct {
		Question string `json:"question"`
		Options  []struct {
			Text string `json:"text"`
		} `json:"options"`
	} `json:"poll"`
	Checklist *struct {
		Title string `json:"title"`
		Tasks []struct {
			Text string `json:"text"`
			Done int64  `json:"completion_date"`
		} `json:"tasks"`
	} `json:"checklist"`
	Dice *struct {
		Emoji string `json:"emoji"`
		Value int    `json:"value"`
	} `json:"dice"`

	TopicCreated *struct{} `json:"forum_topic_created"`
	MigrateTo    int64     `json:"migrate_to_chat_id"`
	MigrateFrom  int64     `json:"migrate_from_chat_id"`
}

// entity marks a stretch of text, counted in UTF-16 units.
type entity struct {
	Type     string `json:"type"`
	Offset   int    `json:"offset"`
	Length   int    `json:"length"`
	URL      string `json:"url"`
	User     user   `json:"user"`
	Language string `json:"language"`
}

type media struct {
	Photo     []file `json:"photo"`
	Document  *file  `json:"document"` // a message has it for an animation too
	Voice     *file  `json:"voice"`
	Audio     *file  `json:"audio"`
	Video     *file  `json:"video"`
	VideoNote *file  `json:"video_note"`
}

// richBlock is any block of a rich message, or an item of a list. Its texts are a string, a list
// of texts, or an object that gives a text its style.
type richBlock struct {
	Type       string `json:"type"`
	Label      string `json:"label"`
	Language   string `json:"language"`
	Expression string `json:"expression"`
	Checkbox   bool   `json:"has_checkbox"`
	Checked    bool   `json:"is_checked"`

	Text    any `json:"text"`
	Summary any `json:"summary"`
	Caption any `json:"caption"`
	Credit  any `json:"credit"`

	Blocks []richBlock   `json:"blocks"`
	Items  []richBlock   `json:"items"`
	Cells  [][]richBlock `json:"cells"`

	media
	Animation *file     `json:"animation"`
	VoiceNote *file     `json:"voice_note"`
	Location  *location `json:"location"`
}

type location struct {
	Latitude  float64 `json:"latitude"`
	Longitude float64 `json:"longitude"`
}

type file struct {
	ID       string `json:"file_id"`
	Name     string `json:"file_name"`
	MimeType string `json:"mime_type"`
	Size     int64  `json:"file_size"`
}
