title: Slack
urls: [https://slack.com/api]
root: /api
also_sent_as: [token]
prefix: xoxb-
env: [SLACK_BOT_TOKEN, SLACK_TOKEN, SLACK_API_TOKEN]
import:
  stems: [SLACK]
session: read channels, messages, files and people
scope: "{channel|channel_id}"
similar: posting, editing and reacting in the channel {scope}
# Slack takes most methods by GET as well as POST.
unnamed_reads_ask: true

actions:
  read:
    class: routine
    match:
      /(auth.test|api.test|team.info|bots.info|emoji.list|dnd.info|chat.getPermalink|chat.scheduledMessages.list): Read from Slack
      /conversations.(list|info|history|replies|members): Read channels and their messages
      /users.(list|info|conversations|lookupByEmail|getPresence|profile.get): Read about people
      /(search.all|search.messages|search.files|files.list|files.info|pins.list|bookmarks.list): Search Slack
      /(reactions.get|reactions.list|usergroups.list|usergroups.users.list|reminders.list): Read from Slack

  post:
    class: bounded
    match:
      /chat.(postMessage|meMessage|postEphemeral|scheduleMessage): Post in the channel {scope}
      /chat.update: Edit a message in the channel {scope}
      /(reactions.add|reactions.remove|pins.add): React or pin in the channel {scope}
      /files.completeUploadExternal only files,channel_id,thread_ts,initial_comment,token: Share a file in the channel {scope}

  upload:
    class: bounded
    scope: uploads
    similar: uploading files (without sharing them)
    match:
      /files.getUploadURLExternal: Upload the file {filename}

  manage_access:
    class: high_impact
    impact: It changes who can read what.
    match:
      /conversations.(invite|inviteShared|kick|join|leave): Change who is in the channel {scope}
      /conversations.(create|rename|archive|unarchive|setTopic|setPurpose): Create or change a channel
      /files.sharedPublicURL: Make the file {file} public

  delete:
    class: high_impact
    impact: It cannot be undone.
    match:
      /(chat.delete|chat.deleteScheduledMessage|files.delete|canvases.delete): Delete a message or file[ in the channel {scope}]
      /(auth.revoke|apps.uninstall): Revoke the token

  mint_credentials:
    class: prohibited
    impact: It makes a key or token that works without Yett.
    match:
      /(oauth.access|oauth.v2.access|oauth.v2.exchange|openid.connect.token|tooling.tokens.rotate|apps.manifest.create|apps.connections.open): Make a Slack token
