"""A minimal parser for assertions about the report's HTML."""

from html.parser import HTMLParser


class HtmlPage(HTMLParser):
    """A page's start tags. `page[name]` is the text of the `<section>` with that id or class."""

    def __init__(self, html):
        super().__init__()
        self.tags = []
        self._texts_by_section = {}
        self._section = None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        self.tags.append((tag, attributes))
        if tag == "section":
            self._section = attributes.get("id") or attributes.get("class")

    def handle_data(self, data):
        self._texts_by_section.setdefault(self._section, []).append(data)

    def __getitem__(self, section):
        return " ".join("".join(self._texts_by_section[section]).split())

    @property
    def links(self):
        return [attributes["href"] for tag, attributes in self.tags if tag == "a"]
