package admin

import (
	"errors"
	"regexp"
)

// callerTerms are how a refusal speaks to a program, each with the words for a person.
var callerTerms = [][2]string{
	{`^task \S+ did not take the message: its turn`, "the task's turn"},
	{`^task \S+ did not take the message: it is`, "the task is"},
	{`^task \S+ did not take the message: `, ""},
	{`send (it with the contextId and|a message with|one with) no taskId`, "send it as a follow-up"},
	{`^messageId .* was used before for another message.*`, "this form has been sent already, with other content; reload the page to send another"},
	{`^message\.messageId .*`, "the form came without its id; reload the page"},
	{`^Task \S+ in this context`, "a task of this conversation"},
	{`^This context`, "this conversation"},
}

// forPerson rewords the A2A server's refusal of a message, or nil, so that it needs no knowledge of A2A.
func forPerson(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	for _, term := range callerTerms {
		text = regexp.MustCompile(term[0]).ReplaceAllLiteralString(text, term[1])
	}
	return errors.New(text)
}
