import scrapy
from scrapy.http import HtmlResponse


class Copies(scrapy.Spider):
    """Follows the pages of its seeds' hosts, and saves nothing."""

    name = "copies"
    custom_settings = {
        "CONCURRENT_REQUESTS": 128,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 16,
        "DOWNLOAD_DELAY": 0,
        "LOG_LEVEL": "ERROR",
        "TELNETCONSOLE_ENABLED": False,
    }

    def __init__(self, seeds):
        super().__init__()
        self.start_urls = seeds.split(",")
        self.origins = tuple(url.rsplit("/", 1)[0] + "/" for url in self.start_urls)
        self.seen = set(self.start_urls)

    def parse(self, response):
        if not isinstance(response, HtmlResponse):
            return
        # Repeats are dropped here, since LinkExtractor and the duplicate filter are several times slower at it.
        for href in {href.partition("#")[0] for href in response.xpath("//a/@href").getall()}:
            url = response.urljoin(href)
            if url.startswith(self.origins) and url not in self.seen:
                self.seen.add(url)
                yield scrapy.Request(url)
