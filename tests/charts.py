"""Reads a page's charts as a user would."""


def point(page, share, chart=0):
    plot = page.locator(".memory .plot").nth(chart)
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    return box["x"] + share * box["width"], box["y"] + box["height"] / 2


def tip(page):
    return dict(row.partition("\n")[::2] for row in page.locator(".tip div").all_inner_texts()[1:])


def ticks(page):
    return [axis.locator("span").all_inner_texts() for axis in page.locator(".axis").all()]
