package parts

// SendOnceURI is the extension with which an Agent Card promises that a message
// which is sent again, unchanged, gives its first task and starts no more work.
// A client need not activate it.
const SendOnceURI = "https://github.com/ambassy/ambassy/send-once/v1"
