"""The local web application in which graders review and correct a store's images."""
