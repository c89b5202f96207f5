package console

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/api/console/access"
	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// Each thing that a message can be has a URL of its own, which names the task and the question that the
// person saw. If those have moved on, the admin API refuses the message rather than make it something else.

func (c *console) followUp(r *http.Request) (string, error) {
	ref, err := refOf(r)
	if err == nil {
		_, err = c.api.FollowUp(r.Context(), access.Actor(r.Context()), ref, messageIn(r))
	}
	return "", err
}

func (c *console) steer(r *http.Request) (string, error) {
	ref, err := refOf(r)
	if err != nil {
		return "", err
	}
	return "", c.api.Steer(r.Context(), access.Actor(r.Context()), ref, taskOf(r), messageIn(r))
}

func (c *console) answer(r *http.Request) (string, error) {
	ref, err := refOf(r)
	if err != nil {
		return "", err
	}
	reply := admin.Reply{Message: messageIn(r), Question: r.URL.Query().Get("question")}
	if !r.PostForm.Has("text") {
		reply.Fields = filledFields(r.PostForm)
	}
	return "", c.api.Answer(r.Context(), access.Actor(r.Context()), ref, taskOf(r), reply)
}

func (c *console) cancel(r *http.Request) (string, error) {
	ref, err := refOf(r)
	if err != nil {
		return "", err
	}
	return "", c.api.Cancel(r.Context(), access.Actor(r.Context()), ref, taskOf(r))
}

func taskOf(r *http.Request) a2a.TaskID { return a2a.TaskID(r.URL.Query().Get("task")) }

func messageIn(r *http.Request) admin.Message {
	return admin.Message{ID: r.PostFormValue("messageId"), Text: r.PostFormValue("text")}
}

// These go before the name of a question's field in a form, where it cannot then pass for one of ours.
const (
	oneValue   = "one:"
	manyValues = "many:"
)

func filledFields(form url.Values) map[string]any {
	fields := map[string]any{}
	for key, values := range form {
		if name, ok := strings.CutPrefix(key, manyValues); ok {
			fields[name] = slices.DeleteFunc(values, func(value string) bool { return value == "" })
		} else if name, ok := strings.CutPrefix(key, oneValue); ok && values[0] != "" {
			fields[name] = strings.ReplaceAll(values[0], "\r\n", "\n")
		}
	}
	return fields
}

// questionView is the dot of the template "question".
type questionView struct {
	*admin.Question
	URL    string
	Fields []fieldView
}

// newQuestionView returns nil unless the task waits for an answer.
func newQuestionView(ref domain.Ref, task admin.OpenTask) *questionView {
	if task.Question == nil {
		return nil
	}
	view := &questionView{Question: task.Question, URL: refURL("/conversation/answer", ref, "task", string(task.ID), "question", task.Question.ID)}
	if form := task.Question.Form; form != nil {
		for _, field := range form.Fields {
			if field.Type == "boolean" {
				field.Choices = []translate.Choice{{Value: "true", Title: "Yes"}, {Value: "false", Title: "No"}}
			}
			view.Fields = append(view.Fields, fieldView{field})
		}
	}
	return view
}

type fieldView struct{ translate.Field }

// Label names the field for a person.
func (f fieldView) Label() string { return cmp.Or(f.Title, f.Name) }

// Key names it in the form.
func (f fieldView) Key() string {
	if f.Control() == "checkbox" {
		return manyValues + f.Name
	}
	return oneValue + f.Name
}

// Control is "textarea", or the type of its input elements.
func (f fieldView) Control() string {
	switch {
	case len(f.Choices) > 0 && f.Type == "array":
		return "checkbox"
	case len(f.Choices) > 0:
		return "radio"
	case f.Secret:
		return "password"
	case f.Type == "number" || f.Type == "integer":
		return "number"
	}
	return cmp.Or(map[string]string{"email": "email", "uri": "url", "date": "date"}[f.Format], "textarea")
}

// Defaults are the values that the field has if it is left alone.
func (f fieldView) Defaults() (values []string) {
	list, ok := f.Default.([]any)
	if !ok && f.Default != nil {
		list = []any{f.Default}
	}
	for _, value := range list {
		values = append(values, fmt.Sprint(value))
	}
	return values
}

// Chosen reports whether a choice is a default.
func (f fieldView) Chosen(choice translate.Choice) bool {
	return slices.Contains(f.Defaults(), choice.Value)
}

// Hint says what the field takes, beyond what its control shows.
func (f fieldView) Hint() string {
	var hints []string
	unit := map[string]string{"string": " characters"}[f.Type]
	if f.Minimum != nil {
		hints = append(hints, fmt.Sprintf("At least %v%s.", *f.Minimum, unit))
	}
	if f.Maximum != nil {
		hints = append(hints, fmt.Sprintf("At most %v%s.", *f.Maximum, unit))
	}
	switch {
	case len(f.Choices) > 0:
	case f.Default != nil && f.Secret:
		hints = append(hints, "Left empty, it takes its default.")
	case f.Default != nil:
		hints = append(hints, fmt.Sprintf("Left empty, it is “%s”.", strings.Join(f.Defaults(), ", ")))
	case f.Type == "array":
		hints = append(hints, "One on each line.")
	}
	return strings.Join(hints, " ")
}
