"""Reads a page as a browser's parser would."""

from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.text, self.tags, self.links, self.pictures = "", set(), [], []

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        self.tags.add(tag)
        if "href" in attributes:
            self.links.append(attributes["href"])
        if "src" in attributes:
            assert attributes["src"].startswith("data:image/")
            self.pictures.append(attributes["alt"])

    def handle_data(self, data):
        self.text += data


def read_page(path):
    page = Page()
    page.feed(path.read_text(encoding="utf-8"))
    return page
