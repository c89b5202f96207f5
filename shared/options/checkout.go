package options

import (
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/unpushed"
)

// CheckoutType is the media type of the raw part that holds [Options.Checkout].
const CheckoutType = "application/vnd.ambassy.checkout"

func checkoutPart(c *unpushed.Checkout) *a2a.Part {
	return &a2a.Part{Content: a2a.Raw(c.Encode()), MediaType: CheckoutType, Filename: "checkout"}
}

func isCheckout(part *a2a.Part) bool { return part != nil && part.MediaType == CheckoutType }

// WithoutCheckout returns the parts of a message that are meant for the model.
func WithoutCheckout(parts []*a2a.Part) []*a2a.Part {
	return slices.DeleteFunc(slices.Clone(parts), isCheckout)
}

// ReadCheckout returns the last checkout among the parts, or nil. A malformed one gives an [*Error].
func ReadCheckout(parts []*a2a.Part) (*unpushed.Checkout, error) {
	for _, part := range slices.Backward(parts) {
		if !isCheckout(part) {
			continue
		}
		content, _ := part.Content.(a2a.Raw)
		if c := unpushed.Decode(content); c != nil {
			return c, nil
		}
		return nil, Refuse("repo", "the part of type %s is malformed", CheckoutType)
	}
	return nil, nil
}
