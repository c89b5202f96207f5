package settings

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// Dollars is an amount above zero.
type Dollars float64

// No comma: it is a decimal mark to some and a thousands mark to others.
var amount = regexp.MustCompile(`^\$?\s*(\d{1,9}(?:\.\d*)?|\.\d+)\s*(?:\$|(?i:usd))?$`)

// Decode implements envconfig.Decoder.
func (d *Dollars) Decode(text string) error {
	if match := amount.FindStringSubmatch(strings.TrimSpace(text)); match != nil {
		if value, err := strconv.ParseFloat(match[1], 64); err == nil && value > 0 {
			*d = Dollars(value)
			return nil
		}
	}
	return errors.New("must be an amount above 0, with a point and no comma, such as 2.50; unset it for no cap")
}
