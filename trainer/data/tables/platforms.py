"""What is known of each platform's exports. A new platform is one entry of `PLATFORMS`."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from modeling_polar.conventions import name_key

Fields = tuple[str, ...]


class Platform(NamedTuple):
    """Fields have dotted names, and stand under one of the `roots`. `a+b` is both a and b.

    A name that starts with a slash stands outside the root.
    """

    name: str
    # Any one of these tells the platform.
    marks: Fields
    # In each row, the first of these that is filled. With no `text`, it is found as in any table.
    text: Fields
    date: Fields
    author: Fields = ()
    id: Fields = ("id",)
    language: Fields = ()
    roots: Fields = ("",)
    # `escaped` has &amp;, &lt; and &gt; only. `segments` is JSON objects that each have a text.
    markup: Literal["", "escaped", "html", "segments"] = ""
    # The fields of `text` that have no markup.
    plain: Fields = ()
    # A pattern for what the author quotes, and one for a text that the platform wrote itself.
    quotes: str = ""
    notices: str = ""
    # The fields that lie inside lists, and get a column. A step may name an item by its `type`,
    # and such an item is completed by the one with its id in the page's list `included`.
    lifted: Fields = ()
    included: str = ""
    # Whether its JSON spells each byte of UTF-8 as a character of its own.
    escapes_bytes: bool = False
    # Whether rows that describe the questions may follow the header.
    is_survey: bool = False
    # The keys under which a page or an archive lists its records, or `*` for any, and that under
    # which a record lists its replies.
    pages: Fields = ()
    replies: str = ""
    # The platform's own fields of 0 and 1, which are no labels.
    flags: str = ""
    # In an archive, a pattern for the paths that look like tables and hold no posts.
    other_files: str = ""


X_V1 = Platform(
    "X",
    marks=("id_str+text", "full_text+id_str", "extended_tweet.full_text"),
    # A repost's own text is cut short, and so is `text` past 140 characters.
    text=(
        *("retweeted_status.extended_tweet.full_text", "retweeted_status.full_text"),
        *("retweeted_status.text", "extended_tweet.full_text", "full_text", "text"),
    ),
    date=("created_at",),
    author=("user.screen_name", "user.id_str"),
    id=("id_str", "id"),
    language=("lang",),
    markup="escaped",
    pages=("statuses", "results"),
    flags="truncated favorited retweeted is_quote_status possibly_sensitive",
    other_files=r"(?!tweets?(-part\d+)?\.js$)[^/]*\.js",
)
X_REPOST = "referenced_tweets.retweeted.note_tweet.text", "referenced_tweets.retweeted.text"
X_SITE_REPOST = "legacy.retweeted_status_result.result."
REDDIT = Platform(
    "Reddit",
    marks=("body+created_utc", "title+selftext", "body+subreddit"),
    text=("body", "title+selftext"),
    date=("created_utc", "timestamp", "date"),
    author=("author",),
    roots=("", "data."),
    markup="escaped",
    # A line that starts with >! is a spoiler, and one with >:( or >_< is a face.
    quotes=r"(?m)^ {0,3}>(?!!|:\(|[._]?<).*\n?",
    pages=("data.children", "data"),
    replies="data.replies.data.children",
    flags="stickied locked archived edited over_18 spoiler is_self is_video is_submitter "
    "is_original_content score_hidden collapsed controversiality gilded gildings no_follow "
    "send_replies can_gild author_premium score ups downs upvote_ratio num_comments depth "
    "comments upvotes downvotes golds",
)
FACEBOOK_TEXTS = "data.post", "data.comment.comment", "attachments.data.media.description"
META = Platform(
    "Meta",
    marks=tuple(f"timestamp+{field}" for field in FACEBOOK_TEXTS),
    text=FACEBOOK_TEXTS,
    date=("timestamp",),
    author=("data.comment.author",),
    lifted=(*FACEBOOK_TEXTS, "data.comment.author"),
    escapes_bytes=True,
    pages=("*",),
    other_files=r"(your_\w+_activity|your_activity_across_facebook|\w+_information|connections"
    r"|preferences|apps_and_websites_off_of_\w+)/(?!(.*/)?((your|group)_\w*(posts|comments)\w*"
    r"|comments(_\d+)?|message_\d+|posts_\d+|post_comments\w*|reels_comments|reels|stories"
    r"|threads_and_replies)\.json$).*\.json",
)
# Any other file of Meta's downloads has a key like these, and its bytes escaped in the same way.
META_KEYS = re.compile(r"\w+_v2|ig_\w+|(string_map_data|string_list_data|label_values)\b.*")
TIKTOK = Platform(
    "TikTok",
    marks=("desc+createTime", "video_description+create_time"),
    text=("desc", "video_description"),
    date=("createTime", "create_time"),
    author=("author.uniqueId", "username", "user.unique_id", "author"),
    id=("id", "cid"),
    pages=("itemList", "data.videos", "data.comments"),
    flags="isad secret privateitem duetenabled stitchenabled shareenabled originalitem "
    "officalitem forfriend digged collected is_stem_verified",
)
YOUTUBE_TYPED = "snippet.topLevelComment.snippet.textOriginal", "snippet.textOriginal"
YOUTUBE_SHOWN = "snippet.topLevelComment.snippet.textDisplay", "snippet.textDisplay"
PLATFORMS = (
    X_V1,
    # The archive.
    X_V1._replace(marks=("full_text",), roots=("tweet.",)),
    Platform(
        "X",
        marks=(
            *("text+edit_history_tweet_ids", "text+public_metrics.like_count", "note_tweet.text"),
            *("text+author_id+conversation_id", "text+author_id+created_at+lang"),
        ),
        text=(*X_REPOST, "note_tweet.text", "text"),
        date=("created_at",),
        author=("author.username", "author_id"),
        lifted=X_REPOST,
        included="includes.tweets",
        language=("lang",),
        roots=("", "data."),
        markup="escaped",
        pages=("data",),
        flags="possibly_sensitive",
    ),
    # As X's own site gets them.
    Platform(
        "X",
        marks=("legacy.full_text",),
        text=tuple(
            post + field
            for post in (X_SITE_REPOST, f"{X_SITE_REPOST}tweet.", "")
            for field in ("note_tweet.note_tweet_results.result.text", "legacy.full_text")
        ),
        date=("legacy.created_at",),
        author=(
            "core.user_results.result.core.screen_name",
            "core.user_results.result.legacy.screen_name",
            "legacy.user_id_str",
        ),
        id=("rest_id",),
        language=("legacy.lang",),
        markup="escaped",
    ),
    Platform(
        "Bluesky",
        marks=("text+createdAt+langs", "text+createdAt+$type"),
        text=("text",),
        date=("createdAt",),
        author=("/post.author.handle", "/author.handle", "/did"),
        id=("/post.uri", "/uri", "/commit.rkey"),
        language=("langs",),
        roots=("post.record.", "record.", "commit.record.", "value.", ""),
        pages=("feed", "posts", "records"),
    ),
    Platform(
        "Bluesky",
        marks=("post.record.text", "record.text+uri"),
        text=("post.record.text", "record.text"),
        date=("post.record.createdAt", "record.createdAt"),
        author=("post.author.handle", "author.handle"),
        id=("post.uri", "uri"),
        language=("post.record.langs", "record.langs"),
    ),
    Platform(
        "Telegram",
        marks=("text+text_entities", "text+date_unixtime", "text+type+from+date"),
        text=("text",),
        date=("date",),
        author=("from", "from_id"),
        pages=("messages", "chats.list.messages", "left_chats.list.messages"),
    ),
    # The account's own download, and the threads and comments of RedditExtractoR.
    REDDIT._replace(marks=("title+body+gildings+permalink+ip",), text=("title+body",)),
    REDDIT,
    REDDIT._replace(marks=("title+text+subreddit",), text=("title+text",)),
    REDDIT._replace(marks=("comment+comment_id+golds",), text=("comment",)),
    Platform(
        "Mastodon",
        marks=("content+spoiler_text", "content+account.acct", "content+account.username"),
        text=("content", "reblog.content"),
        date=("created_at",),
        author=("account.acct", "account.username"),
        language=("language", "reblog.language"),
        markup="html",
        pages=("statuses",),
        flags="sensitive favourited reblogged muted bookmarked pinned",
    ),
    Platform(
        "Mastodon",
        marks=("object.content+published",),
        text=("object.content",),
        date=("published",),
        author=("actor",),
        markup="html",
        pages=("orderedItems",),
        other_files=r"actor\.json",
    ),
    Platform(
        "YouTube",
        marks=YOUTUBE_TYPED + YOUTUBE_SHOWN,
        text=YOUTUBE_TYPED + YOUTUBE_SHOWN,
        date=("snippet.topLevelComment.snippet.publishedAt", "snippet.publishedAt"),
        author=("snippet.topLevelComment.snippet.authorDisplayName", "snippet.authorDisplayName"),
        markup="html",
        plain=YOUTUBE_TYPED,
        pages=("items",),
        replies="replies.comments",
    ),
    Platform(
        "YouTube",
        marks=("Comment Text+Comment Create Timestamp",),
        text=("Comment Text",),
        date=("Comment Create Timestamp",),
        author=("Channel ID",),
        id=("Comment ID",),
        markup="segments",
    ),
    META,
    META._replace(
        marks=("sender_name+timestamp_ms",),
        text=("content",),
        date=("timestamp_ms",),
        author=("sender_name",),
        notices=r"Liked a message|Reacted \S+ to your message|.{1,60} (sent an attachment|unsent a "
        r"message|(joined|left) the (group|call|video chat)"
        r"|(started|missed) an? (\w+ )?(call|chat))\.",
    ),
    META._replace(
        marks=("string_map_data.Comment.value",),
        text=("string_map_data.Comment.value",),
        date=("string_map_data.Time.timestamp",),
    ),
    # A post with one picture has its caption there.
    META._replace(
        marks=("media.creation_timestamp+media.title", "uri+creation_timestamp+title"),
        text=("title", "media.title"),
        date=("creation_timestamp", "media.creation_timestamp"),
        lifted=("media.title", "media.creation_timestamp"),
    ),
    Platform(
        "Instagram",
        marks=("caption.text+taken_at", "shortcode+taken_at_timestamp"),
        text=("caption.text", "edge_media_to_caption.edges.node.text"),
        date=("taken_at", "taken_at_timestamp"),
        author=("user.username", "owner.username", "owner.id"),
        lifted=("edge_media_to_caption.edges.node.text",),
    ),
    TIKTOK,
    TIKTOK._replace(marks=("text+cid+create_time", "text+video_id+create_time"), text=("text",)),
    Platform(
        "TikTok",
        marks=("date+comment+photo+url",),
        text=("comment",),
        date=("date",),
        pages=("Comment.Comments.CommentsList",),
    ),
    Platform(
        "Qualtrics",
        # With spaces, they are those of the second row, which people keep as the header.
        marks=(
            *("ResponseId+StartDate", "ResponseId+RecordedDate", "StartDate+EndDate+Finished"),
            "Response ID+Recorded Date",
        ),
        text=(),
        date=("RecordedDate", "Recorded Date", "StartDate"),
        id=("ResponseId", "Response ID"),
        is_survey=True,
        flags="finished status progress q_recaptchascore",
    ),
    Platform(
        "Qualtrics",
        marks=("responseId+values.recordedDate",),
        text=(),
        date=("values.recordedDate",),
        id=("responseId",),
        pages=("*",),
    ),
    Platform(
        "SurveyMonkey",
        marks=(
            "Respondent ID+Collector ID",
            "RespondentID+CollectorID",
            "respondent_id+collector_id",
        ),
        text=(),
        date=("End Date", "EndDate", "date_modified"),
        id=("Respondent ID", "RespondentID", "respondent_id"),
        is_survey=True,
    ),
)
# Tools that wrap any platform's records: the columns that tell each, and the root of the record.
WRAPPERS = {"Zeeschuimer": ({"source_platform", "item_id"}, "data.")}


class Export(NamedTuple):
    """A platform's fields in one table."""

    platform: Platform
    root: str
    indices: dict[str, int]
    # The platform's, with that of the tool that collected its records.
    name: str

    def groups(self, fields: Iterable[str]) -> list[list[int]]:
        """The columns of each of these fields that the table has."""
        keys = ([self._key(part) for part in field.split("+")] for field in fields)
        return [[self.indices[k] for k in key] for key in keys if self.indices.keys() >= {*key}]

    def _key(self, field: str) -> str:
        return name_key(field[1:] if field.startswith("/") else self.root + field)

    def columns(self, fields: Iterable[str]) -> list[int]:
        return [index for group in self.groups(fields) for index in group]


def export_with(columns: Sequence[str]) -> Export | None:
    indices = {name_key(name): index for index, name in reversed(list(enumerate(columns)))}
    exports = [
        Export(platform, root, indices, f"{platform.name}, collected by {tool}")
        for tool, (marks, root) in WRAPPERS.items()
        if marks <= indices.keys()
        for platform in PLATFORMS
    ]
    exports += [Export(one, root, indices, one.name) for one in PLATFORMS for root in one.roots]
    return next((export for export in exports if export.groups(export.platform.marks)), None)
