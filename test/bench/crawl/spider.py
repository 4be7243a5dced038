import scrapy
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor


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
        origins = "|".join(url.rsplit("/", 1)[0].replace(".", r"\.") for url in self.start_urls)
        self.links = LinkExtractor(allow=f"^({origins})/")

    def parse(self, response):
        if isinstance(response, HtmlResponse):
            yield from response.follow_all(self.links.extract_links(response))
